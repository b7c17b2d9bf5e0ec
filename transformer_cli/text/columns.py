"""An input of several columns. It is one line, with tabs between them and any features last."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from transformer_cli.errors import InputError, excerpt

BETWEEN_TAGS = ";"


def sorted_tags(cell: str) -> list[str]:
    """Features are a set, so every order of them must give the model the same input."""
    return sorted({tag.strip() for tag in cell.split(BETWEEN_TAGS)} - {""})


@dataclass(frozen=True)
class InputColumns:
    # By name or, in a file without a header, by number. Features come last.
    labels: list[str | int] = field(default_factory=lambda: [1])
    tags: list[str] | None = None  # those that training had; None without features

    @property
    def count(self) -> int:
        return len(self.labels)

    def split(self, line: str, where: str) -> tuple[list[str], list[str]]:
        """The line's columns of text, and its tags."""
        if self.count == 1:
            return [line], []
        cells = line.split("\t")
        if len(cells) != self.count:
            raise InputError(f"{where}: {excerpt(line)} {self._describe_misfit(len(cells))}")
        return self.texts_of(cells), self.tags_of(cells)

    def texts_of(self, cells: Sequence[str]) -> list[str]:
        return list(cells if self.tags is None else cells[:-1])

    def tags_of(self, cells: Sequence[str]) -> list[str]:
        return [] if self.tags is None else sorted_tags(cells[-1])

    def joined(self, fields: Sequence[str], tags: Sequence[str]) -> str:
        return "\t".join(fields if self.tags is None else [*fields, BETWEEN_TAGS.join(tags)])

    def with_features(self, lines: Iterable[str], features: Sequence[str]) -> Iterator[str]:
        """Each line once for each set of tags, or as it is if there are none."""
        if features and self.tags is None:
            raise InputError("`features` is given, but this model was trained without features.")
        for tags in features:
            self.check_tags(f"\t{tags}", "`features`")
        if not features:
            return iter(lines)
        return (f"{line}\t{tags}" if line.strip() else "" for line in lines for tags in features)

    def unknown_tags(self, line: str) -> list[str]:
        if self.tags is None:
            return []
        return [tag for tag in sorted_tags(line.rpartition("\t")[2]) if tag not in self.tags]

    def check_tags(self, line: str, where: str) -> None:
        for tag in self.unknown_tags(line):
            known = {name.lower(): name for name in self.tags or []}
            nearest = difflib.get_close_matches(tag.lower(), known, n=1, cutoff=0)
            hint = f" The nearest that it had is {known[nearest[0]]}." if nearest else ""
            raise InputError(f"{where}: training never had the tag {excerpt(tag)}.{hint}")

    @staticmethod
    def token_of(tag: str) -> str:
        return f"[{tag}]"

    def _describe_misfit(self, found: int) -> str:
        labels = ", ".join(map(str, self.labels))
        advice = "" if self.tags is None else " The last is the tags, which `features` also gives."
        return (
            f"has {found} of the model's {self.count} input columns ({labels}). "
            f"Put a tab between them.{advice}"
        )
