"""How a sheet shows a number. Under the format `"INV-"0000`, 42 is INV-0042.

A format has up to four sections with `;` between them: for positive numbers, negative ones, zero
and text. In a section, `0`, `#` and `?` are places for digits, and most of the rest is literal.
"""

import operator
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, time
from decimal import ROUND_HALF_UP, Decimal
from functools import cached_property

from openpyxl.utils.datetime import WINDOWS_EPOCH, from_excel, to_excel

from transformer_cli.data.tables.table import Shown

TOKEN = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*]|general|e[+-]|h+|m+|s+|.', re.IGNORECASE)
CONDITION = re.compile(r"\[([<>]=?|=|<>)(-?\d+\.?\d*)]")
COMPARISONS = {"<": operator.lt, "<=": operator.le, "=": operator.eq}
COMPARISONS |= {">": operator.gt, ">=": operator.ge, "<>": operator.ne}
PLACES = {"0": "0", "#": "", "?": " "}  # and what each shows when it has no digit
PART_OF_A_DATE = re.compile(r"[yd]|h+|m+|s+", re.IGNORECASE)
ELAPSED = re.compile(r"\[(h+|m+|s+)]", re.IGNORECASE)  # `[h]:mm` goes on past 24 hours
SECONDS_IN = {"h": 3600, "m": 60, "s": 1}
DAY = 24 * 3600  # a sheet counts time in days
LONGEST_NUMBER = 100  # characters
NOT_FOLLOWED = re.compile(r"e[+-]|/|\[(DBNum|NatNum).*", re.IGNORECASE)

Section = list[str]


@dataclass(frozen=True)
class NumberFormat:
    code: str | None = "General"  # None where the file does not tell
    style: str | None = None  # the workbook's number for a cell style that has this format
    epoch: datetime = WINDOWS_EPOCH

    def show(self, value: float) -> Shown:
        shown = Shown(self._text(value))
        shown.value, shown.number_format = value, self
        return shown

    def show_text(self, text: str) -> str:
        section = next((section for section in self._sections if "@" in section), ["@"])
        return "".join(text if token == "@" else _literal(token) for token in section)

    def in_full(self, value: float) -> str:
        """With every digit. Codes such as 00501 or INV-0042 have them all already."""
        if self._is_elapsed:
            return _elapsed(value, ["[h]", ":", "mm", ":", "ss"])
        is_amount = self._has(re.compile("[.,%]")) or not self._has(re.compile("[0#?]"))
        is_code = not is_amount and value.is_integer() and value > 0
        if self._is_date or is_code:
            return self._text(value)
        return f"{Decimal(repr(value)):f}".removesuffix(".0")

    def typed(self, text: str) -> str:
        """The number or date that shows as `text`, if there is one. Otherwise it stays text."""
        if len(text) > LONGEST_NUMBER:
            return text
        values: list[float] = []
        with suppress(ValueError, TypeError):
            values.append(to_excel(datetime.fromisoformat(text), self.epoch))
        with suppress(ValueError):
            parts = zip(text.split(":"), SECONDS_IN.values(), strict=False)
            values.append(sum(int(part) * seconds for part, seconds in parts) / DAY)
        with suppress(ValueError):
            number = float(re.sub(r"[^\d.]", "", text).strip(".")) / 100 ** text.count("%")
            values = [number, -number, *values]
        if self._is_date:  # Excel has none before 1900
            values = [value for value in values if value >= 0]
        return next((shown for shown in map(self.show, values) if shown == text), text)

    @cached_property
    def is_followed(self) -> bool:
        """Fractions and powers of ten are read as plain numbers instead."""
        return self._is_date or (self.code is not None and not self._has(NOT_FOLLOWED))

    @cached_property
    def _is_elapsed(self) -> bool:
        return self._has(ELAPSED)

    @cached_property
    def _is_date(self) -> bool:
        return self._has(PART_OF_A_DATE)

    @cached_property
    def _sections(self) -> list[Section]:
        sections: list[Section] = [[]]
        for token in TOKEN.findall(self.code or "General"):
            if token == ";":
                sections.append([])
            else:
                sections[-1].append(token)
        return sections

    def _has(self, pattern: re.Pattern[str]) -> bool:
        return any(pattern.fullmatch(token) for section in self._sections for token in section)

    def _text(self, value: float) -> str:
        if self._is_elapsed:
            return _elapsed(value, self._sections[0])
        if self._is_date:
            with suppress(OverflowError, ValueError):  # no calendar goes that far
                return _in_iso_form(from_excel(value, self.epoch))
        number = Decimal(f"{value:.15g}")  # Excel keeps 15 digits, so 0.1 + 0.2 shows as 0.3
        sections = [section for section in self._sections if "@" not in section]
        if self._is_date or not self.is_followed or not sections:
            return f"{number:f}"
        section, has_its_sign = _section_for(value, sections)
        text = _filled(section, abs(number)).strip()
        is_negative = value < 0 and not has_its_sign and re.search("[1-9]", text)
        return f"-{text}" if is_negative else text


def _section_for(value: float, sections: list[Section]) -> tuple[Section, bool]:
    """Also whether the section is one for negative numbers, which writes its own sign."""
    conditions = [next(filter(None, map(CONDITION.fullmatch, part)), None) for part in sections]
    if any(conditions):
        for section, condition in zip(sections, conditions, strict=True):
            if not condition:
                return section, False
            sign, bound = condition[1], float(condition[2])
            if COMPARISONS[sign](value, bound):
                return section, sign.startswith("<") and bound <= 0
        return ["General"], False
    if value < 0 and len(sections) > 1:
        return sections[1], True
    return sections[2 if value == 0 and len(sections) > 2 else 0], False


def _filled(section: Section, number: Decimal) -> str:
    places = [index for index, token in enumerate(section) if token in PLACES]
    if not places:
        return "".join(f"{number:f}" if t.lower() == "general" else _literal(t) for t in section)
    point = section.index(".") if "." in section else len(section)
    whole_places = [index for index in places if index < point]
    decimal_places = [index for index in places if index > point]

    # A comma between places groups the thousands. One just after them divides by a thousand.
    is_grouped = "," in section[places[0] : places[-1]]
    after = "".join(section[places[-1] + 1 :])
    thousands = len(after) - len(after.lstrip(","))
    exponent = 2 * section.count("%") - 3 * thousands + len(decimal_places)
    rounded = number.scaleb(exponent).to_integral_value(ROUND_HALF_UP)
    whole, decimals = divmod(int(rounded), 10 ** len(decimal_places))

    # Each place shows its padding, unless a digit comes for it.
    pieces = [PLACES.get(token, _literal(token)) for token in section]
    for index in range(places[0], places[-1] + thousands + 1):
        if section[index] == ",":
            pieces[index] = ""
    decimal_digits = str(decimals).zfill(len(decimal_places)).rstrip("0")
    for index, digit in zip(decimal_places, decimal_digits, strict=False):
        pieces[index] = digit
    # Whole digits fill their places from the right, and any that are left over go in front.
    digits = list(str(whole or ""))
    if is_grouped:
        digits = list("".join(digits).zfill(section[:point].count("0")))
        for index in range(len(digits) - 4, -1, -3):
            digits[index] += ","
    for index in reversed(whole_places):
        if digits:
            pieces[index] = digits.pop()
    pieces.insert(min(places[0], point), "".join(digits))
    return "".join(pieces)


def _literal(token: str) -> str:
    if token.startswith("[$"):  # a currency and its country, as in [$€-407]
        return token[2:-1].partition("-")[0]
    if token.startswith(("[", "*", "_")):  # a colour, a condition or padding
        return ""
    return token[1:] if token.startswith("\\") else token.strip('"')


def _elapsed(days: float, section: Section) -> str:
    seconds = round(abs(days) * DAY)
    pieces = ["-"] if days < 0 else []
    for token in section:
        unit = token.strip("[]").lower()
        if unit[:1] in SECONDS_IN and len(set(unit)) == 1:
            count, seconds = divmod(seconds, SECONDS_IN[unit[0]])
            pieces.append(str(count).zfill(len(unit)))
        else:
            pieces.append(_literal(token))
    return "".join(pieces)


def _in_iso_form(moment: object) -> str:
    """How a date shows depends on the reader's country, so every date is read in one form."""
    if isinstance(moment, datetime) and moment.time() == time():
        return moment.date().isoformat()
    return str(moment)
