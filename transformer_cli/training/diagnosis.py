"""Whether a finished run has learned anything of use, and if not, the likely cause."""

from collections import Counter

import regex

from transformer_cli.results import Result
from transformer_cli.tasks.auto_tokens import FEW_PAIRS
from transformer_cli.tasks.candidates import OWN_CANDIDATES, has_held_out_rows
from transformer_cli.tasks.task import TrainingData
from transformer_cli.text.pairs import Row, evenly_spaced
from transformer_cli.text.relations import copying_gain
from transformer_cli.text.tokenizers import UNKNOWN

# Outputs that ignore their source still get about this much right.
USELESS_EXACT_MATCH = 0.05
USELESS_CHRF = 25
USELESS_ERROR_RATE = 0.5
POOR_EXACT_MATCH = 0.9
LATIN_WORD = regex.compile(r"\p{Latin}{3,}")
FEW_STEPS = 100
FEW_SENTENCES = 2000
FEW_STRINGS = 200
MOSTLY_COPYING = 0.75  # as `copying_gain` measures it


def diagnose(result: Result, data: TrainingData) -> str | None:
    if _is_useless(result):
        return f"This model has learned nothing useful. The likely cause: {_cause(result, data)}."
    return _no_better_than_a_baseline(result)


def could_use_knowledge(result: Result, data: TrainingData) -> bool:
    """Whether a pretrained model is worth trying: ours did poorly, on words that it may know."""
    has_tried_one = any(candidate.name not in OWN_CANDIDATES for candidate in result.candidates)
    is_small = 0 < data.given_pairs <= FEW_PAIRS and has_held_out_rows(data)
    if has_tried_one or not is_small or result.scores.exact_match >= POOR_EXACT_MATCH:
        return False
    sources = "".join(example.source for example in data.scored).replace(" ", "")
    letters = sum(map(len, LATIN_WORD.findall(sources)))
    # It knows nothing of tags or phonemes.
    has_symbols = data.preprocessor.columns.tags or data.preprocessor.target.kind == "word"
    return letters > len(sources) / 2 and not has_symbols


def _no_better_than_a_baseline(result: Result) -> str | None:
    # The `valid` split is what the whole ensemble was scored on.
    scores, baselines = result.scores, result.baselines
    if result.valid:
        scores, baselines = result.valid.scores, result.valid.baselines
    elif result.seen_in_training == result.validation_examples:
        return None  # a lookup of the training pairs themselves cannot be beaten
    if not baselines:
        return None
    ways = {
        "leaving the text unchanged": baselines.unchanged,
        "looking it up in the training pairs": baselines.lookup or 0,
        "taking the target of the most similar training source": baselines.nearest or 0,
        "answering with nothing": baselines.nothing,
    }
    way, score = max(ways.items(), key=lambda item: item[1])
    # Where copying is the task, that baseline is the right answer.
    if not 0 < score < 1 or scores.exact_match > score:
        return None
    return (
        f"This model does no better than {way}: it gets {scores.exact_match:.0%} right, and "
        f"that gets {score:.0%}."
    )


def _is_useless(result: Result) -> bool:
    scores = result.scores
    if scores.exact_match >= USELESS_EXACT_MATCH:
        return False
    if "bleu" in result.telling_scores:
        return (scores.chrf or 0) < USELESS_CHRF
    rate = scores.cer if "cer" in result.telling_scores else scores.wer
    return rate is None or rate > USELESS_ERROR_RATE


def _is_copying(data: TrainingData) -> bool:
    if not data.pairs:  # a puzzle
        return False
    examples = evenly_spaced(data.validation, FEW_STRINGS)
    rows = [Row((example.source,), example.references[0]) for example in examples]
    return copying_gain(rows) > MOSTLY_COPYING


def _cause(result: Result, data: TrainingData) -> str:
    if not data.config.model.causal_mask:
        return (
            "without the causal mask it learned to read the answer, which decoding cannot show it"
        )
    if data.config.base:
        return (
            "the task is too far from what the pretrained model knows. Check the columns and "
            "task.prefix, add pairs, or train without --from"
        )
    is_copying = _is_copying(data)
    if is_copying and not data.config.model.pointer and data.given_pairs <= FEW_PAIRS:
        return (
            "the targets copy from their sources, which so few pairs teach only to a pointer. "
            "Leave model.pointer and task.tokenizer at auto"
        )
    counts = Counter(token for pair in data.pairs for token in pair.source)
    tokens = [token for pair in data.encoded(data.validation_of(0)) for token in pair.source]
    unlearned = sum(token == UNKNOWN or counts[token] < 3 for token in tokens) / max(1, len(tokens))
    if data.pairs and unlearned > 0.3 and not data.config.model.pointer:
        advice = "Leave task.tokenizer and task.vocab_size at auto, or add pairs"
        if data.preprocessor.source.kind not in ("word", "bpe"):
            advice = "Check that both sets are the same kind of text, with the columns in one order"
        return f"training hardly showed {unlearned:.0%} of the validation sources' tokens. {advice}"
    if result.steps < FEW_STEPS:
        return f"{result.steps} steps are too few. Train for longer"
    if not data.pairs:
        return "the model lacks a part that the task needs, or it needs more steps or other rates"
    if is_copying and data.config.model.pointer:
        return (
            f"the targets copy from their sources, but {data.given_pairs:,} pairs did not teach it "
            "which parts. Show each form of input several times, or raise train.epochs"
        )
    if "bleu" in result.telling_scores and data.given_pairs < FEW_SENTENCES:
        return f"{data.given_pairs:,} pairs are too few to learn sentences from. It takes thousands"
    if data.given_pairs < FEW_STRINGS:
        return (
            f"{data.given_pairs:,} pairs teach only what can be copied or respelled, not "
            "arithmetic or facts. Check that the columns are right, or add pairs"
        )
    return (
        "the targets do not follow from their sources. Check that the lines are aligned and the "
        "columns right. If they are, it needs more pairs or more steps"
    )
