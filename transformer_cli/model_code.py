"""Which files of `model/` have been edited since the release. Comments do not count.

After a change that is to be released, `make format` records the files as the stock ones.
"""

import hashlib
import json
import re
from pathlib import Path

FOLDER = Path(__file__).parent / "model"
STOCK = Path(__file__).with_name("stock_model.json")
REMARKS = re.compile(r'""".*?"""|#[^\n]*', re.DOTALL)


def _digests() -> dict[str, str]:
    digests = {}
    for path in sorted(FOLDER.rglob("*.py")):
        lines = REMARKS.sub("", path.read_text("utf-8-sig", "replace")).splitlines()
        code = "\n".join(line.rstrip() for line in lines if line.strip())
        digests[path.relative_to(FOLDER).as_posix()] = hashlib.sha256(code.encode()).hexdigest()[
            :12
        ]
    return digests


def _edits() -> dict[str, str]:
    stock = json.loads(STOCK.read_text("utf-8"))
    return {name: digest for name, digest in _digests().items() if stock.get(name) != digest}


def describe_edits(edits: dict[str, str]) -> str:
    return ", ".join(f"edited {name} ({digest[:6]})" for name, digest in edits.items()) or "stock"


# Each edited file's digest. It is read once, as the code itself is.
EDITS = _edits()

if __name__ == "__main__":
    STOCK.write_text(json.dumps(_digests(), indent=2) + "\n", "utf-8")
