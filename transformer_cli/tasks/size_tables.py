"""Recipes for corpora of a few sizes. Any other corpus gets a blend of its two neighbours."""

import math
from typing import NamedTuple


class SizeTable(NamedTuple):
    sizes: tuple[int, ...]
    rows: dict[str, tuple[float, ...]]  # a value for each size

    def blend(self, size: int) -> dict[str, float]:
        size = min(max(size, self.sizes[0]), self.sizes[-1])
        upper = next(n for n in range(1, len(self.sizes)) if size <= self.sizes[n])
        smaller, larger = self.sizes[upper - 1 : upper + 1]
        share = math.log(size / smaller) / math.log(larger / smaller)
        return {key: _between(row[upper - 1], row[upper], share) for key, row in self.rows.items()}


def _between(low: float, high: float, share: float) -> float:
    """Rates and sizes change by factors, so the blend is geometric where it can be."""
    return low * (high / low) ** share if low and high else low + (high - low) * share


SENTENCES = SizeTable(
    (300, 7_000, 80_000, 500_000, 5_000_000),  # tokens
    {
        "model.d_model": (64, 64, 96, 128, 256),
        "widening": (2, 2, 3, 3, 4),  # d_ff over d_model
        "model.encoder_layers": (2, 2, 2, 3, 4),
        "model.decoder_layers": (2, 2, 2, 3, 3),
        "model.dropout": (0.1, 0.2, 0.2, 0.1, 0.1),
        "model.token_dropout": (0,) * 5,
        "train.hallucination": (0,) * 5,
        "train.label_smoothing": (0.1,) * 5,
        "train.weight_decay": (0.1, 0.5, 0.3, 0.25, 0.05),
        "train.muon_lr": (0.03, 0.04, 0.02, 0.008, 0.005),
        "train.lr": (0.02, 0.02, 0.01, 0.005, 0.003),
        "train.muon_momentum": (0.9,) * 5,
        "train.warmup_steps": (30,) * 5,
        "train.batch_tokens": (256, 1024, 1024, 1536, 4096),
        "steps": (200, 1050, 2800, 2600, 8000),
    },
)

# Thousands of short strings are learned best with their exceptions, which decay would wear away.
STRINGS = SizeTable(
    SENTENCES.sizes,
    SENTENCES.rows
    | {
        "model.dropout": (0.1, 0.2, 0.08, 0.1, 0.1),
        "train.weight_decay": (0.1, 0.5, 0.05, 0.05, 0.05),
        "train.muon_lr": (0.03, 0.04, 0.02, 0.007, 0.005),
        "train.lr": (0.02, 0.02, 0.01, 0.005, 0.003),
        "train.muon_momentum": (0.9, 0.9, 0.9, 0.95, 0.95),
        "steps": (200, 1050, 1050, 3100, 8000),
    },
)

# To pick a label, little more is needed than a vector for each trigram.
TRIGRAMS = SizeTable(
    (20, 2000),  # pairs
    {
        "model.d_model": (64, 64),
        "widening": (2, 2),
        "model.encoder_layers": (1, 1),
        "model.decoder_layers": (1, 1),
        "model.dropout": (0.1, 0.1),
        "model.token_dropout": (0, 0),
        "train.hallucination": (0, 0),
        "train.label_smoothing": (0.05, 0.05),
        "train.weight_decay": (0.1, 0.1),
        "train.muon_lr": (0.01, 0.01),
        "train.lr": (0.02, 0.02),
        "train.muon_momentum": (0.9, 0.9),
        "train.warmup_steps": (10, 30),
        "train.batch_tokens": (384, 1024),
        "steps": (60, 800),
    },
)

POINTER = SizeTable(
    (20, 100, 1000, 10_000, 100_000),  # distinct pairs
    {
        "model.d_model": (64, 64, 64, 96, 128),
        "widening": (2, 2, 2, 3, 3),
        "model.encoder_layers": (2, 2, 2, 2, 3),
        "model.decoder_layers": (1, 2, 1, 2, 2),
        "model.dropout": (0.1, 0.2, 0.15, 0.1, 0.1),
        "model.token_dropout": (0.15, 0.05, 0.05, 0.02, 0.01),
        "train.hallucination": (0.6, 0.75, 0.25, 0, 0),
        "train.label_smoothing": (0,) * 5,
        "train.weight_decay": (0.2, 0.5, 0.3, 0.15, 0.05),
        "train.muon_lr": (0.02, 0.04, 0.025, 0.018, 0.007),
        "train.lr": (0.01, 0.01, 0.01, 0.006, 0.004),
        "train.muon_momentum": (0.9,) * 5,
        "train.warmup_steps": (10, 10, 30, 30, 30),
        "train.batch_tokens": (288, 384, 512, 1024, 2048),
        # At a hundred pairs, each one counts, so a member should miss few. At twenty, time counts.
        "train.folds": (4, 8, 4, 4, 4),
        "steps": (130, 330, 1350, 1350, 6000),  # of each member
    },
)
