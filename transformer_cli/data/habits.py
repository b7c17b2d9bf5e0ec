"""How the training sources are written, so that typed text can be brought into line with them.

Only what training never showed is changed, so a task in which case or spacing matters keeps it.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import regex

from transformer_cli.data import characters
from transformer_cli.data.examples import Row
from transformer_cli.data.tokenizers import tidy

# A word also ends where letters with a case meet letters without, as a name does in Chinese.
WORD = regex.compile(r"\p{LC}[\p{LC}\p{M}]*|[\p{Lo}\p{Lm}][\p{Lo}\p{Lm}\p{M}]*")
MARK = regex.compile(r"&[a-z]+;|(?<!\d)\p{P}|\p{P}(?!\d)")
STOP = "[.!?…।؟]"
# Its groups are the word before the stop, the stop with any closing quotes, and the space after.
SENTENCE_END = regex.compile(
    rf"""(?={STOP})(?<!{STOP})(?<=(\w*) ?)({STOP}++["'”’“»)]*+)( |$)|[。！？]++[」』”]*+ ?"""
)
USUALLY, RARELY = 0.9, 0.1
SHORT_WORD = 3
ATTESTED = 3
MOST_WORDS = 100_000


@dataclass(frozen=True)
class Habits:
    alphabet: list[str]
    words: list[str] = field(default_factory=list)  # as written inside a sentence, commonest first
    attested: int = 0  # how many of those are common enough to go by
    recase_lines: bool = False  # a line in capitals or Title Case
    recase_words: bool = False  # a word in a casing that training never showed
    capital_first: bool = False
    space_before: list[str] = field(default_factory=list)  # the marks that stand apart
    space_after: list[str] = field(default_factory=list)
    one_sentence: bool = False  # whether a line never holds more
    one_word: bool = False  # likewise
    abbreviations: list[str] = field(default_factory=list)

    def plainly(self, text: str) -> str:
        return tidy(characters.plainly(text, self._alphabet))

    def sentences(self, line: str) -> list[str]:
        """The parts of a line that are like what training had on one."""
        if self.one_word:
            return line.split(" ")
        parts, start = [], 0
        for end in SENTENCE_END.finditer(line) if self.one_sentence else ():
            part, rest = line[start : end.end()].strip(), line[end.end() :]
            is_fragment = end[2] and not (" " in part and " " in rest)  # as "Prof." would be
            if rest and not is_fragment and self._ends_sentence(end):
                parts.append(part)
                start = end.end()
        return [*parts, line[start:]]

    def recased(self, sentence: str) -> str:
        whole_line = self.recase_lines and self.has_foreign_casing(sentence)
        is_usual = sentence.islower() and not self.capital_first
        if is_usual or not (whole_line or self.recase_words):
            return sentence
        opens = self.capital_first and " " in sentence  # a lone word is no sentence
        lacks_capitals = self.capital_first and sentence.islower()

        def usual(word: regex.Match[str]) -> str:
            form, is_first = word[0], word.start() == 0
            if whole_line:
                form = self._usual.get(form.lower(), form.lower())
            elif form not in self._forms and (lacks_capitals or not form.islower()):
                form = self._attested.get(form.lower(), form)
            return form[0].upper() + form[1:] if opens and is_first else form

        return WORD.sub(usual, sentence)

    def respelled(self, sentence: str, keep: str = "") -> str:
        """The last step, since it loses accents. The characters in `keep` stay."""

        def spaced(mark: regex.Match[str]) -> str:
            return (
                " " * (mark[0] in self.space_before) + mark[0] + " " * (mark[0] in self.space_after)
            )

        sentence = characters.nearest(sentence, self._alphabet, keep)
        touching = any(mark in sentence for mark in self.space_before)
        return tidy(MARK.sub(spaced, sentence)) if touching else sentence

    def has_foreign_casing(self, sentence: str) -> bool:
        if sentence[1:].islower():
            return False
        later = [word for word in WORD.findall(sentence)[1:] if word.lower() in self._usual]
        odd = sum(word != self._usual[word.lower()] and not word.islower() for word in later)
        return odd > len(later) / 2 and (odd > 1 or sentence.isupper())

    def _ends_sentence(self, end: regex.Match[str]) -> bool:
        line, word = end.string, (end[1] or "").lower()
        if line[end.end() : end.end() + 1].islower() and line[:1].isupper():
            return False
        if end[2] != "." or not word:
            return True
        usual = self._usual.get(word)
        is_short = len(word) <= SHORT_WORD if usual is None else len(word) == 2 and usual.istitle()
        is_title = is_short and end[1].istitle()
        is_initial = len(word) == 1
        return not (
            (word.isalpha() and (is_title or is_initial)) or _shape(word) in self.abbreviations
        )

    @cached_property
    def _alphabet(self) -> dict[str, None]:
        return dict.fromkeys(self.alphabet)

    @cached_property
    def _forms(self) -> set[str]:
        return set(self.words)

    @cached_property
    def _usual(self) -> dict[str, str]:
        return {form.lower(): form for form in reversed(self.words)}

    @cached_property
    def _attested(self) -> dict[str, str]:
        return {form.lower(): form for form in reversed(self.words[: self.attested])}


def learn_habits(rows: Sequence[Row], sample: Sequence[Row], by_words: bool) -> Habits:
    """Shares are taken from `sample`. Without `by_words`, the model reads characters."""
    habits = Habits(characters.learn_alphabet([row.source for row in rows]))
    sources = [habits.plainly(row.source) for row in sample]
    counts = Counter(w for row in rows for w in WORD.findall(habits.plainly(row.source))[1:])
    words = [word for word, _ in counts.most_common(MOST_WORDS)]
    habits = replace(habits, words=words, attested=sum(counts[word] >= ATTESTED for word in words))
    # Where one word is often written in several ways, its casing may mean something.
    usual = {word.lower(): counts[word] for word in reversed(words)}
    is_steady = sum(usual.values()) >= (1 - RARELY / 2) * sum(map(counts.__getitem__, words))
    foreign = _share([habits.has_foreign_casing(source) for source in sources])
    recase = is_steady and foreign < RARELY / 5 and not _target_follows_case(sample)
    before, after = _detached_marks(sources) if by_words else ([], [])
    habits = replace(
        habits,
        recase_lines=recase,
        recase_words=recase and by_words,
        capital_first=_share([source[:1].isupper() for source in sources]) > USUALLY,
        space_before=before,
        space_after=after,
        one_sentence=True,
        abbreviations=_abbreviations(sources),
    )
    several = _share([len(habits.sentences(source)) > 1 for source in sources])
    closed = _share([_is_closed(row.source) and _is_closed(row.target) for row in sample])
    spaced = any(" " in row.source for row in rows)
    one_sentence = several < RARELY and closed > 0.5
    is_list = not spaced and closed < RARELY and not by_words
    return replace(habits, one_sentence=one_sentence, one_word=is_list)


def _target_follows_case(rows: Sequence[Row]) -> bool:
    """As in transliteration or in restoring punctuation, where each capital must come through."""
    capitals = [[sum(map(str.isupper, text)) for text in row[:2]] for row in rows]
    return _share([source == target for source, target in capitals if source > 1]) > USUALLY


def _detached_marks(sources: Sequence[str]) -> tuple[list[str], list[str]]:
    """The marks that usually have a space before them, and those of them with one after too."""
    sides: dict[str, list[tuple[bool, bool]]] = {}
    for source in sources:
        for mark in MARK.finditer(f" {source} "):
            around = (mark.string[mark.start() - 1] == " ", mark.string[mark.end()] == " ")
            sides.setdefault(mark[0], []).append(around)
    before = [mark for mark, seen in sides.items() if _share([s[0] for s in seen]) > USUALLY]
    return before, [mark for mark in before if _share([s[1] for s in sides[mark]]) > USUALLY]


def _abbreviations(sources: Sequence[str]) -> list[str]:
    """Short words whose full stop stands inside a line more often than at its end."""
    balance: Counter[str] = Counter()
    for source in sources:
        for end in SENTENCE_END.finditer(source):
            if end[2] == "." and len(word := _shape(end[1].lower())) <= SHORT_WORD + 1:
                balance[word] += 1 if end[3] else -1
    return sorted(+balance)


def _shape(word: str) -> str:
    return "0" if word.isdigit() else word  # some languages write ordinals with a full stop


def _is_closed(text: str) -> bool:
    return any(end.end() == len(text) for end in SENTENCE_END.finditer(text))


def _share(cases: Sequence[bool]) -> float:
    return sum(cases) / max(1, len(cases))
