"""The public datasets that `fetch` knows: where they are, their checksums and their terms."""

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
    "multi30k": Dataset(
        "multi30k/dataset",
        "a3d2e0d26b56f3846f66a952536ffed4e401d05a",
        "Multi30k, by Elliott, Frank, Sima'an and Specia (2016)",
        "non-commercial research and education",
        [
            File(
                "data/task1/tok/train.lc.norm.tok.en",
                "tok/train.en",
                "08925f8e0572bcd5a006702fc5fe20e2d77c6917d4eebd576fc20de6693c2119",
            ),
            File(
                "data/task1/raw/train.en.gz",
                "raw/train.en.gz",
                "d79cfa999dd4c51d2cb42499b6796d5a882c3a8a961923c25a898c90f8bbd56f",
            ),
            File(
                "data/task1/tok/train.lc.norm.tok.de",
                "tok/train.de",
                "cb5a23529b65ec2061f1dc446192a9c37382b63cc75f81a0be59d34894b3a505",
            ),
            File(
                "data/task1/raw/train.de.gz",
                "raw/train.de.gz",
                "726e39b2fa9eb9ffb6dc763fb35a179f80fae06ffc5d28b6ace5faa883de28a6",
            ),
            File(
                "data/task1/tok/val.lc.norm.tok.en",
                "tok/val.en",
                "46573ce391ae227f1c72f873392436a20ef18e0a6d518098cfbd70b77c8572ec",
            ),
            File(
                "data/task1/raw/val.en.gz",
                "raw/val.en.gz",
                "14f7d25ddd868909a9213e361768460edcacdd6ab9d1e77b92560dc10c10dc28",
            ),
            File(
                "data/task1/tok/val.lc.norm.tok.de",
                "tok/val.de",
                "97232bd273eceb7207f689527386a97e4be2616b18ada47576bdaf96c8ae1f00",
            ),
            File(
                "data/task1/raw/val.de.gz",
                "raw/val.de.gz",
                "f0cba2f995189cf5770f29a8a9a537a3ad3f51657ad873405082ff6863a5e75a",
            ),
            File(
                "data/task1/tok/test_2016_flickr.lc.norm.tok.en",
                "tok/test2016.en",
                "5b7f32627cf99eced828311b955dae9800bb52bc8b91cf8b6526829e605b29d2",
            ),
            File(
                "data/task1/raw/test_2016_flickr.en.gz",
                "raw/test2016.en.gz",
                "611d361c6334bc7246101d48097c13cf5c4413c5befc793cc629934359d532d9",
            ),
            File(
                "data/task1/tok/test_2016_flickr.lc.norm.tok.de",
                "tok/test2016.de",
                "c6a33d39d48f9f510de147651316cd9d918e09ad0219df734a2f16b6baccacc4",
            ),
            File(
                "data/task1/raw/test_2016_flickr.de.gz",
                "raw/test2016.de.gz",
                "9204244e408ccb38d2a55cfcd344df15005fc42a07a6e55ca6c52b6ababb8cc8",
            ),
        ],
    ),
    "scan": Dataset(
        "brendenlake/SCAN",
        "c4b756cbc010d75c912f16c42c8f15dc6b7e6c8f",
        "SCAN, by Lake and Baroni (2018)",
        "the BSD licence, in the file LICENSE",
        [
            File(
                "simple_split/tasks_train_simple.txt",
                "simple/train.tsv",
                "941bb8a088c5f53ceff12fde902dc008933cf0c4203cc672c47b5f79d73262dd",
            ),
            File(
                "simple_split/tasks_test_simple.txt",
                "simple/test.tsv",
                "1fe1c8f5a19d0dc40e41bab94278f45f66f3dc415a978bd29855a23440610fc6",
            ),
            File(
                "length_split/tasks_train_length.txt",
                "length/train.tsv",
                "b034212dc7cf87ce62f3a067dd6ad49c4d5cd18d51d615d13825516bcb1ebbc2",
            ),
            File(
                "length_split/tasks_test_length.txt",
                "length/test.tsv",
                "0760752ed34a75116ae11dcc1ee17526b7500060da1366540730fa24894d7db3",
            ),
            File(
                "LICENSE",
                "LICENSE",
                "5caff9408d400e1d9b271bf48b967154cdf6a37c16c965f91775da3af9291f67",
            ),
        ],
    ),
}


def fetch_command_for(path: Path) -> str | None:
    """The command that would put a file at `path`, if it is named like one of a dataset's."""
    for name, dataset in DATASETS.items():
        if any(path.match(f"{name}/{file.local}") for file in dataset.files):
            folder = path.parent.parent
            is_default = folder == Path("data", name).resolve()
            return command_line("fetch", name, *([] if is_default else ["--to", folder]))
    return None
