"""Which files of `model/` have been edited since the release.

After a change that is to be released, `make stock` records the files as the stock ones.
"""

import json
from functools import cache
from pathlib import Path

from transformer_cli.provenance.digests import code_digest

FOLDER = Path(__file__).parent.parent / "model"
STOCK = Path(__file__).with_name("stock_model.json")


@cache
def edited_files() -> dict[str, str]:
    """Each one's digest. They are read once, as the code itself is."""
    stock = json.loads(STOCK.read_text("utf-8"))
    return {name: digest for name, digest in _digests().items() if stock.get(name) != digest}


def describe_edits(edits: dict[str, str]) -> str:
    return ", ".join(f"edited {name} ({digest[:6]})" for name, digest in edits.items()) or "stock"


def _digests() -> dict[str, str]:
    return {
        path.relative_to(FOLDER).as_posix(): code_digest(path.read_text("utf-8-sig", "replace"))
        for path in sorted(FOLDER.rglob("*.py"))
    }


if __name__ == "__main__":
    STOCK.write_text(json.dumps(_digests(), indent=2) + "\n", "utf-8")
