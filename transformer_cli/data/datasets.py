"""The public datasets that `fetch` knows: where they are, their checksums and their terms."""

import tomllib
from pathlib import Path
from typing import NamedTuple

from transformer_cli.errors import command_line


class File(NamedTuple):
    remote: str
    local: str
    sha256: str  # of the remote file


class Dataset(NamedTuple):
    repository: str
    commit: str
    credit: str
    terms: str
    files: list[File]

    @property
    def address(self) -> str:
        return f"https://raw.githubusercontent.com/{self.repository}/{self.commit}"


DATASETS = {
    name: Dataset(**entry | {"files": [File(*file) for file in entry["files"]]})
    for name, entry in tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8")).items()
}


def fetch_command_for(path: Path) -> str | None:
    """The command that would put a file at `path`, if it is named like one of a dataset's."""
    for name, dataset in DATASETS.items():
        for file in (file for file in dataset.files if path.match(f"{name}/{file.local}")):
            folder = path.parents[file.local.count("/")]
            is_default = folder == Path("data", name).resolve()
            return command_line("fetch", name, *([] if is_default else ["--to", folder]))
    return None
