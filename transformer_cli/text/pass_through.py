"""Pass-through: what a translator cannot translate goes around the model, into the output."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import regex

from transformer_cli.text.evidence import Evidence
from transformer_cli.text.pairs import Row
from transformer_cli.text.segmentation import Segments
from transformer_cli.text.strings import EMOJI, NUMBER, VERBATIM

LIST_MARKER = regex.compile(r"(?:[-*•‣◦–—>]+|#+|\d{1,3}[.)]|\(\w{1,3}\)|\p{Ll}\)) ")
OPENING_EMOJI = regex.compile(rf"(?:{EMOJI.pattern} ?)*")
CLOSING_EMOJI = regex.compile(rf" ?{EMOJI.pattern}(?: {EMOJI.pattern})*+$")


@dataclass(frozen=True)
class PassThrough:
    numbers: bool  # False where the targets spell numbers out, or change them
    evidence: str = ""

    def without_marker(self, line: str) -> tuple[str, str]:
        """A line's list marker, and the rest."""
        found = LIST_MARKER.match(line)
        return (found[0], line[found.end() :]) if found else ("", line)

    def around(self, segments: Segments) -> Segments:
        """Moves into the gaps each text with nothing to translate, and emoji at a text's ends."""
        texts, gaps = [], [segments.gaps[0]]
        for text, gap in zip(segments.texts, segments.gaps[1:], strict=True):
            if self._has_nothing_to_translate(text):
                gaps[-1] += text + gap
                continue
            before, middle, after = _split_emoji_off(text)
            gaps[-1] += before
            texts.append(middle)
            gaps.append(after + gap)
        return Segments(texts, gaps)

    def _has_nothing_to_translate(self, text: str) -> bool:
        rest = VERBATIM.sub("", text)
        if self.numbers:
            rest = NUMBER.sub("", rest)
        return not any(map(str.isalnum, rest))


def learn_pass_through(
    rows: Sequence[Row], translations: int, numbers: bool, has_placeholders: bool
) -> PassThrough | None:
    rule = PassThrough(numbers)

    def is_against(row: Row) -> bool:
        """Its target drops an address, or the model needs to see what the rule would take."""
        # Without a placeholder in its stead, an address is taken out of the sentence.
        strings = VERBATIM.findall(row.source)
        if any(string not in row.target or not has_placeholders for string in strings):
            return True
        _, rest = rule.without_marker(row.source)
        return rule.around(Segments([rest], ["", ""])).texts != [row.source]

    evidence = Evidence(translations, sum(map(is_against, rows)), len(rows))
    if not evidence.holds:
        return None
    return replace(rule, evidence=evidence.describe("turn a sentence into a sentence"))


def _split_emoji_off(text: str) -> tuple[str, str, str]:
    if text.isascii():
        return "", text, ""
    opening, closing = OPENING_EMOJI.match(text), CLOSING_EMOJI.search(text)
    start = opening.end() if opening else 0
    end = closing.start() if closing else len(text)
    return text[:start], text[start:end], text[end:]
