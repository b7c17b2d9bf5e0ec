"""Records of earlier formats, brought up to date in memory. A resume stores the result."""

import hashlib
import json
from typing import Any

# Format 1 did not record which settings were defaults. These were, and have changed since.
FORMER_DEFAULTS: dict[str, dict[str, Any]] = {
    "copy": {
        "train.steps": 100,
        "train.eval_every": 50,
        "train.eval_examples": 1000,
        "train.batch_size": 48,
        "train.muon_lr": 0.015,
        "train.muon_momentum": 0.5,
        "train.muon_iterations": 5,
        "train.clip_norm": 1.0,
    },
    "add": {"train.steps": 2500},
}


def from_format_1(old: dict[str, Any], folder: str) -> dict[str, Any]:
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
        "format_version": 2,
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
