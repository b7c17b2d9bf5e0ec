"""Runs of earlier formats, brought up to date in memory. A resume stores the new record."""

import hashlib
import json
import re
from typing import Any

from transformer_cli.runs.record import FORMAT_VERSION

# Format 1 did not record which settings were defaults. These were, and have changed since.
FORMER_DEFAULTS: dict[str, dict[str, Any]] = {
    "copy": {
        "train.steps": 100,
        "train.eval_every": 50,
        "train.eval_examples": 1000,
        "train.batch_size": 48,
        "train.lr": 0.01,
        "train.warmup_steps": 10,
        "train.weight_decay": 0.0,
        "train.muon_lr": 0.015,
        "train.muon_momentum": 0.5,
        "train.muon_iterations": 5,
        "train.clip_norm": 1.0,
    },
    "add": {"train.steps": 2500},
}


def current_record(record: dict[str, Any], folder: str) -> dict[str, Any]:
    """Format 3 only added keys to the record, and each has a default."""
    if record["format_version"] == 1:
        record = _from_format_1(record, folder)
    return record | {"format_version": FORMAT_VERSION}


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
