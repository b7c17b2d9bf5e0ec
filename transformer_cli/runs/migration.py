"""All that runs of earlier formats need. They are brought up to date in memory.

A resume stores the new record.
"""

import hashlib
import json
import re
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from transformer_cli.config.schema import Layout, default_settings
from transformer_cli.data.corpus import Corpus, divide, shuffled
from transformer_cli.data.splits import read_split
from transformer_cli.errors import InputError
from transformer_cli.runs.record import FORMAT_VERSION, Record
from transformer_cli.tasks.puzzles import PUZZLES
from transformer_cli.tasks.task import TrainingData
from transformer_cli.tasks.text import TextTask
from transformer_cli.tasks.text_batches import TextBatches

# Formats 1 and 2 took a header for a pair. Up to format 3, only a first sheet was read.
FORMER_LAYOUTS = [("header", False), ("sheet", "1")]


def current_record(record: dict[str, Any], folder: str) -> dict[str, Any]:
    """Formats 3 and 4 only added keys to the record, and each has a default."""
    version = record["format_version"]
    if version == 1:
        record = _from_format_1(record, folder)
    if record["origin"]["given"] is None:  # it began in format 1, or is an export
        written = _settings_beyond_defaults(record["first_settings"])
        record = record | {"origin": record["origin"] | {"written": written, "given": written}}
    return {"first_format": version} | record | {"format_version": FORMAT_VERSION}


def text_task_for(record: Record) -> type[TextTask]:
    return TextTask if record.first_format >= 4 else FormerTextTask


class FormerTextTask(TextTask):
    """It divides and batches the rows as a run that began before format 4 did."""

    @cached_property
    def corpus(self) -> Corpus:
        corpus = divide(self.pairs, self.config, self.folds)
        for key, value in FORMER_LAYOUTS:
            if corpus.digests != self.digests:
                with suppress(InputError):
                    former = self._read_with(key, value)
                    corpus = former if former.digests == self.digests else corpus
        return DealtCorpus(corpus.training, corpus.validation, corpus.held_out, corpus.folds)

    def batches(self, data: TrainingData, member: int) -> TextBatches:
        if data.config.train.batch_tokens == "auto":  # format 1 did not store what that came to
            tokens = min(max(sum(pair.width for pair in data.pairs) // 100, 64), 2048)
            train = data.config.train.model_copy(update={"batch_tokens": tokens})
            data = replace(data, config=data.config.model_copy(update={"train": train}))
        return super().batches(data, member)

    def _read_with(self, key: str, value: object) -> Corpus:
        """With that value wherever the config leaves the key of a layout open."""
        splits = {"train": self.config.train, "valid": self.config.valid}
        changed = {
            name: split.model_copy(update={key: value})
            for name, split in splits.items()
            if split and getattr(split, key) == getattr(Layout(), key)
        }
        config = self.config.model_copy(update=changed)
        return divide(read_split(config.train, "train"), config, self.folds)


class DealtCorpus(Corpus):
    """Format 3 dealt the shuffled sources out to the folds in turn, like cards."""

    @cached_property
    def fold_of(self) -> dict[str, int]:
        # It also took no notice of an empty first cell.
        former = {source: source.lstrip("\t") for source in super().fold_of}
        place = {source: n for n, source in enumerate(shuffled({*former.values()}))}
        return {source: place[former[source]] % self.folds for source in former}


def _settings_beyond_defaults(settings: dict[str, Any]) -> dict[str, Any]:
    """Format 1 did not record what the user wrote, so that is whatever was no default then."""
    task = settings["task.name"]
    defaults = default_settings(task) | {"task.held_out": False, "task.symbols": 10}
    if task in ("reverse", "sort", "add"):
        defaults |= PUZZLES[task].defaults
    if task == "add":
        defaults["train.steps"] = 2500
    return {key: value for key, value in settings.items() if value != defaults.get(key)}


def current_vocabulary(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 2 had `habits` and `placeholders` where format 3 has `rules`.

    Those listed rare words of the training text, in its order. They are left out here, so that an
    export of such a run does not have them.
    """
    if not stored.keys() & {"habits", "placeholders"}:
        return stored
    habits = stored.get("habits", {})
    common_words = habits.get("words", [])[: habits.get("attested", 0)]
    rules = _rules_of(habits, common_words, "target" not in stored) if habits else {}
    if placeholders := stored.get("placeholders"):
        pieces = [token.removeprefix("▁") for token in stored["tokens"]]
        common = {word.lower() for word in [*common_words, *pieces]}
        known = sorted(common.intersection(placeholders["known"]))
        rules["placeholders"] = {"kinds": [*placeholders["kinds"], "verbatim"], "known": known}
    for rule in rules.values():
        rule["evidence"] = "it was learned by an earlier release"
    kept = {key: value for key, value in stored.items() if key not in ("habits", "placeholders")}
    return kept | {"rules": rules}


def format_2_digest(code: str) -> str:
    """How format 2 knew a plug-in's code."""
    code = re.sub(r'""".*?"""|#[^\n]*', "", code, flags=re.DOTALL)
    lines = [line.rstrip() for line in code.splitlines() if line.strip()]
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:12]


def _rules_of(habits: dict[str, Any], words: list[str], is_shared: bool) -> dict[str, Any]:
    alphabet = sorted(habits["alphabet"])
    rules: dict[str, Any] = {"normalization": {"alphabet": alphabet, "keeps_accents": False}}
    if habits["recase_words"]:
        usual = set({word.lower(): word for word in reversed(words)}.values())
        rules["truecasing"] = {
            "forms": sorted(words, key=lambda word: (word not in usual, word)),
            "capital_first": habits["capital_first"],
            "is_turkish": "ı" in alphabet,
        }
    if before := [m for m in habits["space_before"] if m in habits["space_after"] or len(m) > 1]:
        rules["punctuation_spacing"] = {
            "space_before": before,
            "space_after": habits["space_after"],
        }
    if habits["one_word"]:
        marks = [
            character for character in alphabet if not character.isalnum() and character != " "
        ]
        rules["word_splitting"] = {
            "word_marks": marks,
            "keeps_gaps": is_shared,
            "longest_phrase": 1,
        }
    elif habits["one_sentence"]:
        rules["sentence_splitting"] = {"abbreviations": habits["abbreviations"], "has_tags": False}
    return rules


def _from_format_1(old: dict[str, Any], folder: str) -> dict[str, Any]:
    """The other files of format 1 are valid in format 2 as they are."""
    settings = old["first_settings"]
    identity = json.dumps([settings, old["data_digests"]], sort_keys=True)
    is_text = "task.tokenizer" in settings
    added = {"task.held_out": is_text}  # generated sequences were not held out
    if is_text:
        added |= {
            f"task.{side}_tokenizer": settings["task.tokenizer"] for side in ("source", "target")
        }
    unknown = dict.fromkeys(["extends", "written", "given"])
    result = old["result"] and old["result"] | {
        "seen_in_training": None,
        "telling_scores": ["exact_match", "bleu", "chrf"] if is_text else ["exact_match"],
    }
    return old | {
        "folder": folder,
        "origin": {
            "config": "",
            "overrides": old["overrides"],
            "files_digest": None if is_text else "",
            **unknown,
        },
        "model_edits": {},
        "fingerprint": hashlib.sha256(identity.encode()).hexdigest()[:16],
        "first_settings": settings | added,
        "result": result,
    }
