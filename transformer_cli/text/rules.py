"""The text rules that are on for a model, and the order in which a line meets them."""

from dataclasses import asdict, dataclass
from typing import Any, Self, get_args, get_type_hints

from transformer_cli.text.normalization import Normalizer
from transformer_cli.text.pairs import tidy
from transformer_cli.text.pass_through import PassThrough
from transformer_cli.text.placeholders import Hidden, Placeholders
from transformer_cli.text.punctuation import PunctuationSpacer
from transformer_cli.text.segmentation import Segments, SentenceSplitter, WordSplitter, with_spaces
from transformer_cli.text.strings import PLACEHOLDERS, VERBATIM
from transformer_cli.text.truecasing import Truecaser


@dataclass(frozen=True)
class Rules:
    """None means off. A line is split, cleaned, has strings hidden, and is respelled."""

    normalization: Normalizer | None = None
    sentence_splitting: SentenceSplitter | None = None
    word_splitting: WordSplitter | None = None
    pass_through: PassThrough | None = None
    truecasing: Truecaser | None = None
    placeholders: Placeholders | None = None
    punctuation_spacing: PunctuationSpacer | None = None

    def split(self, line: str) -> Segments:
        """The parts of a line that the model takes one at a time. An empty line has none."""
        marker = ""
        line = self.normalization.plain(line) if self.normalization else line
        if not line.strip():
            return with_spaces([])
        if self.pass_through:
            marker, line = self.pass_through.without_marker(line)
        splitter = self.word_splitting or self.sentence_splitting
        segments = splitter.split(line) if splitter else with_spaces([line])
        if self.pass_through:
            segments = self.pass_through.around(segments)
        return Segments(segments.texts, [marker + segments.gaps[0], *segments.gaps[1:]])

    def cleaned(self, text: str) -> str:
        text = self.normalization.plain(text) if self.normalization else tidy(text)
        return self.truecasing.recased(text) if self.truecasing else text

    def strings_to_hide(self, text: str) -> Hidden:
        """Each with its placeholder, which is empty if it is to be taken out for the model."""
        if self.placeholders:
            return dict(zip(self.placeholders.strings_in(text), PLACEHOLDERS, strict=False))
        return dict.fromkeys(VERBATIM.findall(text), "") if self.pass_through else {}

    def respelled(self, text: str) -> str:
        """The last step, since it may lose accents that a hidden name should keep."""
        if self.normalization:
            text = self.normalization.nearest(text)
        return self.punctuation_spacing.spaced(text) if self.punctuation_spacing else text

    def evidence(self) -> dict[str, str]:
        """For each rule that is on, by name."""
        return {name: rule.evidence for name, rule in vars(self).items() if rule}

    def stored(self) -> dict[str, Any]:
        return {name: asdict(rule) for name, rule in vars(self).items() if rule}

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        rule_types = {name: get_args(hint)[0] for name, hint in get_type_hints(cls).items()}
        return cls(**{name: rule_types[name](**fields) for name, fields in stored.items()})
