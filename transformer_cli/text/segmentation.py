"""Segmentation: a line that holds more than a training source did is decoded in parts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import regex
import sentencex

from transformer_cli.text.evidence import FEWEST_TO_STORE, TOLERANCE, Evidence
from transformer_cli.text.pairs import Row
from transformer_cli.text.relations import has_labels, keeps_letters
from transformer_cli.text.strings import WORD

UNSPACED_STOPS = tuple("。！？")
CLOSED = regex.compile(r"""[\p{Sentence_Terminal}…]["'”’“»)」』]*$""")
INNER_STOP = regex.compile(r"[\p{Sentence_Terminal}…].")
BEFORE_FULL_STOP = regex.compile(r"(\w+) ?\.$", regex.REVERSE)
# What says how to translate a whole line: `>>de<< `, `__de__ `, or `To German: `.
TAG = regex.compile(r"(?:[^\w\s]\S*[^\w\s]|\S*_\S*|[^:.]{1,40}:) |\p{Ll}\w* (?=\p{Lu})")


class Segments(NamedTuple):
    """A line as the texts that the model decodes, and what is written around their outputs."""

    texts: list[str]
    gaps: list[str]  # one before each text, and one after the last

    def joined(self, outputs: Sequence[str]) -> str:
        """The outputs of the first texts, or of all of them, as one line."""
        line = self.gaps[0]
        for output, gap in zip(outputs, self.gaps[1:], strict=False):
            is_unspaced = gap == " " and output.endswith(UNSPACED_STOPS)
            line += output if is_unspaced or (gap == " " and not output) else output + gap
        return line


def with_spaces(texts: list[str]) -> Segments:
    return Segments(texts, ["", *[" "] * (len(texts) - 1), ""] if texts else [""])


@dataclass(frozen=True)
class SentenceSplitter:
    abbreviations: list[str]  # the corpus's own, which the library does not know
    has_tags: bool  # whether each source opens with a tag, which every sentence then needs
    evidence: str = ""

    def split(self, line: str) -> Segments:
        found = TAG.match(line) if self.has_tags else None
        tag = found[0] if found else ""
        return with_spaces([tag + sentence for sentence in self.sentences(line[len(tag) :])])

    def sentences(self, line: str) -> list[str]:
        if not INNER_STOP.search(line):
            return [line]
        sentences: list[str] = []
        for part in _library_sentences(line):
            if sentences and self._goes_on(sentences[-1].rstrip(), part):
                sentences[-1] += part
            else:
                sentences.append(part)
        return [sentence.strip() for sentence in sentences]

    def _goes_on(self, sentence: str, following: str) -> bool:
        """Whether the library stopped at an abbreviation."""
        word = _word_before_stop(sentence)
        if not word:
            return False
        is_lower_case_after_capital = following[0].islower() and sentence[0].isupper()
        # As in `approx. 5 km`. A sentence seldom opens with a digit.
        return word in self.abbreviations or is_lower_case_after_capital or following[0].isdigit()


def learn_sentence_splitter(rows: Sequence[Row]) -> SentenceSplitter | None:
    tagged = sum(bool(TAG.match(row.source)) for row in rows)
    splitter = SentenceSplitter(_abbreviations(rows), tagged >= (1 - TOLERANCE) * len(rows))
    closed = sum(bool(CLOSED.search(row.source) and CLOSED.search(row.target)) for row in rows)
    if closed <= len(rows) / 2 or has_labels(rows):
        return None
    split = sum(len(splitter.split(row.source).texts) > 1 for row in rows)
    evidence = Evidence(closed, split, len(rows))
    if not evidence.holds:
        return None
    return replace(splitter, evidence=evidence.describe("are one sentence on each side"))


def _library_sentences(line: str) -> list[str]:
    # The language picks only a list of abbreviations. Every script's stops are known.
    return [part for part in sentencex.segment("en", line) if part.strip()]


def _word_before_stop(sentence: str) -> str:
    """In lower case. Every number counts as 0, since some languages write ordinals as `3.`."""
    found = BEFORE_FULL_STOP.search(sentence)
    word = found[1].lower() if found else ""
    return "0" if word.isdigit() else word


def _abbreviations(rows: Sequence[Row]) -> list[str]:
    """Words that end a sentence only by the library's count, while the target goes on."""
    false_ends: Counter[str] = Counter()
    true_ends: Counter[str] = Counter()
    for row in rows:
        true_ends[_word_before_stop(row.source)] += 1
        if INNER_STOP.search(row.source):
            for sentence, _ in pairwise(_library_sentences(row.source)):
                false_ends[_word_before_stop(sentence.rstrip())] += 1
    # A longer word before a stop is the end of a first sentence, in a source that has two.
    short = [word for word in false_ends if 0 < len(word) <= 4]
    return sorted(w for w in short if false_ends[w] >= max(FEWEST_TO_STORE, true_ends[w]))


@dataclass(frozen=True)
class WordSplitter:
    word_marks: list[str]  # the punctuation that training had as part of a word
    keeps_gaps: bool  # whether punctuation between words belongs in the output
    longest_phrase: int  # training had lines of this many words, so those stay whole
    evidence: str = ""

    def split(self, line: str) -> Segments:
        parts = self._word.split(line)
        gaps, words = parts[::2], parts[1::2]
        if not words or 1 < line.count(" ") + 1 <= self.longest_phrase:
            return with_spaces([line])
        return Segments(words, gaps) if self.keeps_gaps else with_spaces(words)

    @cached_property
    def _word(self) -> regex.Pattern[str]:
        letter = rf"[\p{{L}}\p{{M}}\p{{N}}{regex.escape(''.join(self.word_marks))}]"
        # A model that copies can take a hyphen along, so its words may hold any mark inside.
        return regex.compile(rf"({letter}(?:\S*{letter})?)" if self.keeps_gaps else f"({letter}+)")


def learn_word_splitter(rows: Sequence[Row], shares_tokens: bool) -> WordSplitter | None:
    single = sum(bool(WORD.fullmatch(row.source)) for row in rows)
    phrases = Counter(row.source.count(" ") + 1 for row in rows if " " in row.source)
    evidence = Evidence(single, phrases.total(), len(rows))
    # A shorter list could not show even the tolerated share of phrases.
    is_word_list = single > len(rows) / 2 and single >= 1 / TOLERANCE
    if not (is_word_list and evidence.holds) or has_labels(rows):
        return None
    characters = {c for row in rows if WORD.search(row.source) for c in row.source}
    marks = sorted(character for character in characters if not character.isalnum())
    # A phrase such as `dar zu` → `dazu` cannot be taken word by word.
    merged = [row for row in rows if row.source.count(" ") > row.target.count(" ")]
    lengths = Counter(row.source.count(" ") + 1 for row in merged)
    longest_phrase = lengths.most_common(1)[0][0] if len(merged) >= FEWEST_TO_STORE else 1
    return WordSplitter(
        word_marks=[mark for mark in marks if mark != " "],
        keeps_gaps=shares_tokens or keeps_letters(rows),
        longest_phrase=longest_phrase,
        evidence=evidence.describe("have a single word as their source"),
    )
