"""Writes the corpus of the `numbers` config: English number words to German number words.

Run `python data/make_numbers.py [FOLDER]`. No number appears in two splits.
"""

import sys
from pathlib import Path
from random import Random

SPLIT_SIZES = {"test": 1000, "valid": 500, "train": 8000}

ENGLISH = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
ENGLISH_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
GERMAN = (
    "null ein zwei drei vier fünf sechs sieben acht neun zehn elf zwölf dreizehn vierzehn "
    "fünfzehn sechzehn siebzehn achtzehn neunzehn"
)
GERMAN_TENS = "zwanzig dreißig vierzig fünfzig sechzig siebzig achtzig neunzig"


def english(number: int) -> str:
    for size, name in [(1000, "thousand"), (100, "hundred")]:
        if number >= size:
            count, rest = divmod(number, size)
            return f"{english(count)} {name}" + (f" {english(rest)}" if rest else "")
    if number < 20:
        return ENGLISH.split()[number]
    tens, ones = divmod(number, 10)
    return ENGLISH_TENS.split()[tens - 2] + (f"-{english(ones)}" if ones else "")


def german(number: int) -> str:
    """One word, with the ones before the tens. A final 1 is "eins", and any other is "ein"."""
    return german_stem(number) + ("s" if number % 100 == 1 else "")


def german_stem(number: int) -> str:
    for size, name in [(1000, "tausend"), (100, "hundert")]:
        if number >= size:
            count, rest = divmod(number, size)
            return german_stem(count) + name + (german_stem(rest) if rest else "")
    if number < 20:
        return GERMAN.split()[number]
    tens, ones = divmod(number, 10)
    return (f"{german_stem(ones)}und" if ones else "") + GERMAN_TENS.split()[tens - 2]


def write_corpus(folder: Path) -> None:
    random = Random(0)
    # Numbers below 100 are the words that the rest are made of, so training gets them all.
    drawn: dict[int, None] = {}
    while len(drawn) < sum(SPLIT_SIZES.values()):
        drawn[100 + int(random.random() * (10 ** (3 + int(4 * random.random())) - 100))] = None
    numbers = list(drawn)
    random.shuffle(numbers)
    folder.mkdir(parents=True, exist_ok=True)
    for name, size in SPLIT_SIZES.items():
        chosen, numbers = numbers[:size], numbers[size:]
        chosen += range(100) if name == "train" else []
        rows = "".join(f"{english(number)}\t{german(number)}\n" for number in chosen)
        (folder / f"{name}.tsv").write_bytes(rows.encode())


if __name__ == "__main__":
    write_corpus(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent / "numbers")
