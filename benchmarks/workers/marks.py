"""The scores that the contestants race to, all on validation data."""

EXACT_MATCH = 0.999  # copy
WORD_ERROR = 0.10  # French pronunciation, greedy
# Inflection from 1,000 rows, greedy: the best that Yoyodyne reaches.
INFLECTION = {"german": 0.767, "turkish": 0.869}
BLEU = 35.0  # Multi30k, beam 5


def time_figure(seconds: float, is_reached: bool) -> dict[str, float]:
    return {"training, s" if is_reached else "training WITHOUT reaching the mark, s": seconds}
