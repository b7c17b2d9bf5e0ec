"""Scores an English-German run on text as people type it: `python scripts/typed_text.py RUN`.

It prints the figures of docs/performance.md, for the run's test split and beam 5.
"""

import sys
import unicodedata
from random import Random

import sacrebleu

from transformer_cli import load

WITH_A_NUMBER = [
    "A sign in the park shows the number {}.",
    "A runner wearing number {} crosses the finish line.",
    "A bus with the number {} drives down the street.",
    "{} people are standing in a square.",
    "A man is holding {} dollars in his hand.",
]
WITH_A_NAME = [
    "A sign in {} shows a picture.",
    "A man named {} is playing the guitar.",
    "{} is walking a dog in the park.",
    "Two women are standing in front of a {} store.",
    "A boy throws a ball to {}.",
]
TYPOGRAPHY = {
    "no-break spaces": lambda text: text.replace(" ", "\u00a0", 2),
    "NFD": lambda text: unicodedata.normalize("NFD", text.replace("cafe", "café")),
    "curly quotes": lambda text: text.replace("'", "’").replace(' "', " “").replace('"', "”"),
}


def in_fours(texts: list[str]) -> list[str]:
    return [" ".join(texts[start : start + 4]) for start in range(0, len(texts), 4)]


def invented_name(random: Random) -> str:
    syllables = (random.choice("bdfgklmnprstvz") + random.choice("aeiou") for _ in range(3))
    return "".join(syllables).title() + random.choice(["", "k", "n"])


def main() -> None:
    model, random = load(sys.argv[1]), Random(1)
    examples = model.translator.examples("test", None)
    sources, references = [e.source for e in examples], [e.references[0] for e in examples]

    def decode(texts: list[str]) -> list[str]:
        return [result.output for result in model.decode(texts, beam=5)]

    def show_bleu(name: str, outputs: list[str], wanted: list[str] = references) -> None:
        print(f"{name}: {sacrebleu.corpus_bleu(outputs, [wanted], lowercase=True).score:.2f} BLEU")

    clean = decode(sources)
    show_bleu("clean, ignoring case", clean)
    for change in (str.upper, str.title, str.lower):
        show_bleu(change.__name__, decode([*map(change, sources)]))
    show_bleu("four to a line", decode(in_fours(sources)), in_fours(references))
    show_bleu("one to a line, scored in fours", in_fours(clean), in_fours(references))
    for name, change in TYPOGRAPHY.items():
        changed = [index for index, text in enumerate(sources) if change(text) != text]
        outputs = decode([change(sources[index]) for index in changed])
        same = sum(output == clean[index] for output, index in zip(outputs, changed, strict=True))
        print(f"{name}: {same} of {len(changed)} outputs unchanged")
    for name, frames in [("numbers", WITH_A_NUMBER), ("names", WITH_A_NAME)]:
        draws = [
            str(random.randint(100, 99999)) if name == "numbers" else invented_name(random)
            for _ in range(200)
        ]
        outputs = decode([frames[n % len(frames)].format(draw) for n, draw in enumerate(draws)])
        kept = sum(map(str.__contains__, outputs, draws, strict=True))
        print(f"{name}: {kept} of {len(draws)} come through")


if __name__ == "__main__":
    main()
