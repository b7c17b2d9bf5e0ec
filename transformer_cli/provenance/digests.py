"""A digest of what Python code does. Comments, docstrings and layout are no part of it."""

import ast
import hashlib
from typing import Any


def code_digest(code: str) -> str:
    return hashlib.sha256(repr(_outline(ast.parse(code))).encode()).hexdigest()[:12]


def _outline(node: Any) -> Any:
    """Unlike `ast.dump`, it leaves out empty fields, of which each Python release adds some."""
    if isinstance(node, list):
        return [_outline(item) for item in node if not _is_docstring(item)]
    if not isinstance(node, ast.AST):
        return node
    fields = [(name, _outline(value)) for name, value in ast.iter_fields(node)]
    fields = [field for field in fields if field != ("is_lazy", 0)]  # since Python 3.15
    return type(node).__name__, [field for field in fields if field[1] not in (None, [])]


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
