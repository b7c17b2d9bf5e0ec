"""A text task's training data: filtered pairs, a vocabulary, and batches of similar length."""

from collections.abc import Sequence
from random import Random

from transformer_cli.config.schema import Config, TextConfig
from transformer_cli.errors import InputError
from transformer_cli.tasks.corpus import describe_split, digest, read_training
from transformer_cli.tasks.examples import (
    Example,
    Pair,
    TrainingData,
    encode_checked,
    encode_example,
    measure_lengths,
)
from transformer_cli.tasks.vocabulary import KINDS, Vocabulary

# `train.batch_tokens: auto` shrinks the batches of a small corpus, so that it gets enough updates.
AUTO_BATCH_TOKENS = range(64, 2049)
AUTO_STEPS_PER_EPOCH = 100
LONGEST_PIECE = 16


class TextData(TrainingData):
    def __init__(self, config: Config, task: TextConfig, vocabulary: Vocabulary | None) -> None:
        self._config = config
        training, validation, self.empty_lines = read_training(task)
        self.digests = {"train": digest(training), "valid": digest(validation)}
        self.vocabulary = vocabulary or _learn_vocabulary(training, task)
        self.pairs: list[Pair] = []
        self.long_lines: list[int] = []
        for example in training:
            pair = encode_example(self.vocabulary, example)
            if pair.width - 1 <= task.max_length:
                self.pairs.append(pair)
            else:
                self.long_lines.append(example.line)
        if not self.pairs:
            raise _all_too_long(task)
        self.lengths = measure_lengths(self.pairs)
        self.validation_pairs = len(validation)
        self.validation = _evenly_spaced(validation, config.train.eval_examples)
        for example in self.validation:
            where = f"{describe_split(task.valid or task.train)}, line {example.line}"
            for text in (example.source, example.target):
                encode_checked(self.vocabulary, text, where)
        self._epoch, self._batches = 0, self._batches_of(0)
        self.steps_per_epoch: int = len(self._batches)
        epochs = config.train.epochs
        self.steps = epochs * self.steps_per_epoch if epochs else config.train.steps

    def batch(self, step: int) -> list[Pair]:
        epoch, index = divmod(step - 1, self.steps_per_epoch)
        if epoch != self._epoch:
            self._epoch, self._batches = epoch, self._batches_of(epoch)
        return self._batches[index]

    def _batches_of(self, epoch: int) -> list[list[Pair]]:
        """Only ties between equal widths are shuffled, so every epoch has as many batches."""
        random = Random(f"epoch {self._config.seed} {epoch}")
        pairs = sorted(random.sample(self.pairs, len(self.pairs)), key=lambda pair: pair.width)
        tokens, sentences = self._batch_tokens(), self._config.train.batch_size
        batches = [[pairs[0]]]
        for pair in pairs[1:]:
            size = len(batches[-1]) + 1
            if size * pair.width > tokens if tokens else size > sentences:
                batches.append([])
            batches[-1].append(pair)
        random.shuffle(batches)
        return batches

    def _batch_tokens(self) -> int | None:
        if self._config.train.batch_tokens != "auto":
            return self._config.train.batch_tokens
        share = sum(pair.width for pair in self.pairs) // AUTO_STEPS_PER_EPOCH
        return min(max(share, AUTO_BATCH_TOKENS[0]), AUTO_BATCH_TOKENS[-1])


def _learn_vocabulary(training: Sequence[Example], task: TextConfig) -> Vocabulary:
    def could_fit(text: str) -> bool:
        splits_words = task.tokenizer != "word"
        too_many_characters = splits_words and len(text) > LONGEST_PIECE * task.max_length
        return text.count(" ") < task.max_length and not too_many_characters

    sides = [(example.source, example.target) for example in training]
    sentences = [text for pair in sides if all(map(could_fit, pair)) for text in pair]
    if not sentences:
        raise _all_too_long(task)
    ceiling = None if task.vocab_size == "auto" else task.vocab_size
    return KINDS[task.tokenizer].learn(sentences, ceiling)


def _all_too_long(task: TextConfig) -> InputError:
    return InputError(
        f"Every pair in {describe_split(task.train)} is longer than task.max_length "
        f"({task.max_length} tokens). Raise that limit, or put one sentence on each line."
    )


def _evenly_spaced(examples: list[Example], most: int) -> list[Example]:
    count = min(most, len(examples))
    return [examples[index * len(examples) // count] for index in range(count)]
