"""Which parts have come from users' own Python, and from which files."""

from pathlib import Path
from typing import NamedTuple

from transformer_cli.provenance.digests import code_digest


class PluginFile(NamedTuple):
    name: str  # as the user gave it
    code: str

    @property
    def digest(self) -> str:
        return code_digest(self.code)


# By config key and name, such as ("model.attention", "plain").
PARTS: dict[tuple[str, str], PluginFile] = {}
# Every file of a user's that has run, so that an error can show its lines.
FILES: set[Path] = set()


def names_for(key: str) -> list[str]:
    return [name for part_key, name in PARTS if part_key == key]
