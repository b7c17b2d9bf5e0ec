"""Which files of `model/` have been edited since the release. Comments do not count.

After a change that is to be released, `make format` records the files as the stock ones.
"""

import hashlib
import json
import re
from pathlib import Path

from transformer_cli import registry

FOLDER = Path(__file__).parent / "model"
STOCK = Path(__file__).with_name("stock_model.json")
REMARKS = re.compile(r'""".*?"""|#[^\n]*', re.DOTALL)


def code_digest(code: str) -> str:
    lines = [line.rstrip() for line in REMARKS.sub("", code).splitlines() if line.strip()]
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:12]


def _digests() -> dict[str, str]:
    paths = {path.relative_to(FOLDER).as_posix(): path for path in sorted(FOLDER.rglob("*.py"))}
    return {name: code_digest(p.read_text("utf-8-sig", "replace")) for name, p in paths.items()}


def _edits() -> dict[str, str]:
    stock = json.loads(STOCK.read_text("utf-8"))
    return {name: digest for name, digest in _digests().items() if stock.get(name) != digest}


def is_stock() -> bool:
    """Whether no code of a user's can reach the model, by an edit or from a plug-in."""
    return not (EDITS or registry.FILES)


def describe_edits(edits: dict[str, str]) -> str:
    return ", ".join(f"edited {name} ({digest[:6]})" for name, digest in edits.items()) or "stock"


# Each edited file's digest. It is read once, as the code itself is.
EDITS = _edits()

if __name__ == "__main__":
    STOCK.write_text(json.dumps(_digests(), indent=2) + "\n", "utf-8")
