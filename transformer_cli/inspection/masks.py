"""The masks that the model's attention receives for a padded batch, and a test that they work."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from transformer_cli.data.batches import Batch, make_batch
from transformer_cli.decoding.translator import Translator
from transformer_cli.inspection.recording import watch_forward
from transformer_cli.model.config import ModelConfig
from transformer_cli.text.pairs import Pair
from transformer_cli.text.tokenizers import UNKNOWN

TOLERANCE = 1e-4  # above fp32 rounding, which other amounts of padding bring about
PADDING = 2  # added to every sentence, so that even the longest has some to test
MORE_PADDING = 7
MOST_POSITIONS = 24  # from which the future is changed


@dataclass(frozen=True)
class Masks:
    source_tokens: list[list[str]]  # [sentence][position]
    target_tokens: list[list[str]]
    encoder: list[list[list[int]]]  # [sentence][query][key]; 1 = may attend
    decoder: list[list[list[int]]]
    cross: list[list[list[int]]]  # empty without cross-attention
    shapes: dict[str, list[int]]  # as the model is given them, before they are broadcast
    hides: dict[str, list[str]]  # what each kind of mask is set to hide


@torch.inference_mode()
def read_masks(translator: Translator, pairs: Sequence[Pair], extra_padding: int = 0) -> Masks:
    batch = make_batch(pairs, translator.device, extra_padding)
    first = {kind: layers[0] for kind, layers in watch_forward(translator.model, batch).items()}
    cells = {
        kind: call.mask.expand_as(call.weights)[:, 0].int().tolist() for kind, call in first.items()
    }
    preprocessor = translator.preprocessor
    return Masks(
        source_tokens=[preprocessor.source.names(row) for row in batch.source.tolist()],
        target_tokens=[preprocessor.target.names(row) for row in batch.target.tolist()],
        encoder=cells["encoder"],
        decoder=cells["decoder"],
        cross=cells.get("cross", []),
        shapes={kind: list(call.mask[:, 0].shape) for kind, call in first.items()},
        hides={kind: _hidden_by(kind, translator.config.model) for kind in first},
    )


def _hidden_by(kind: str, config: ModelConfig) -> list[str]:
    hidden = ["the future"] if kind == "decoder" and config.causal_mask else []
    if config.padding_mask:
        hidden.append("target padding" if kind == "decoder" else "source padding")
    if config.window and kind != "cross":
        hidden.append(f"what is over {config.window} away")
    return hidden


@dataclass(frozen=True)
class Check:
    changed: str
    watched: str
    should_move: bool
    largest_change: float

    @property
    def passed(self) -> bool:
        # Written out both ways so that NaN fails either.
        if self.should_move:
            return self.largest_change > TOLERANCE
        return self.largest_change <= TOLERANCE


@torch.inference_mode()
def verify_masks(translator: Translator, pairs: Sequence[Pair]) -> list[Check]:
    """Changes tokens, and sees which of the model's outputs move.

    What should be visible is worked out from sentence lengths, never from the masks on trial.
    """
    trial = _Trial(translator, pairs)
    return [
        trial.future_tokens(),
        *trial.padding_content(),
        *trial.padding_amount(),
        *trial.visible_tokens(),
    ]


class _Trial:
    def __init__(self, translator: Translator, pairs: Sequence[Pair]) -> None:
        self.model, self.pairs, self.device = translator.model, pairs, translator.device
        self.batch = make_batch(pairs, self.device, PADDING)
        self.memory, self.output = self._run(self.batch)
        self.source_position, self.target_position = (
            torch.arange(tokens.size(1), device=self.device).expand_as(tokens)
            for tokens in (self.batch.source, self.batch.target)
        )
        lengths = torch.tensor([[len(p.source), len(p.target)] for p in pairs], device=self.device)
        self.source_end, self.target_end = lengths[:, :1], lengths[:, 1:]
        self.real_source = self.source_position <= self.source_end
        self.real_target = self.target_position <= self.target_end

    def future_tokens(self) -> Check:
        width = self.batch.target.size(1)
        changes = []
        for first in range(1, width, max(1, width // MOST_POSITIONS)):
            _, output = self._with_target_changed(self.target_position >= first)
            changes.append(_change(self.output, output, self.target_position < first))
        largest = float(torch.tensor(changes).max())
        return Check("future target tokens", "earlier decoder outputs", False, largest)

    def padding_content(self) -> list[Check]:
        memory, output = self._with_source_changed(~self.real_source)
        first_pad = self.target_position == self.target_end + 1
        _, after_pad = self._with_target_changed(first_pad)
        checks = [
            ("source", "encoder outputs", _change(self.memory, memory, self.real_source)),
            ("source", "decoder outputs", _change(self.output, output, self.real_target)),
            ("target", "other decoder outputs", _change(self.output, after_pad, ~first_pad)),
        ]
        return [Check(f"content of {side} padding", what, False, n) for side, what, n in checks]

    def padding_amount(self) -> list[Check]:
        memory, output = self._run(make_batch(self.pairs, self.device, MORE_PADDING))
        memory, output = memory[:, : self.memory.size(1)], output[:, : self.output.size(1)]
        changes = {
            "encoder outputs": _change(self.memory, memory, self.real_source),
            "decoder outputs": _change(self.output, output, self.real_target),
        }
        return [Check("amount of padding", what, False, n) for what, n in changes.items()]

    def visible_tokens(self) -> list[Check]:
        last = self.source_position == self.source_end
        memory, output = self._with_source_changed(last)
        first = self.target_position == 0
        _, later = self._with_target_changed(first)
        # The residual path moves a position's own output anyway, so watch the attention itself.
        own, own_changed = (
            watch_forward(self.model, batch)["decoder"][0].output.transpose(1, 2).flatten(2)
            for batch in (self.batch, replace(self.batch, target=_other(self.batch.target, first)))
        )
        by_source = {"other encoder outputs": _change(self.memory, memory, ~last)}
        if self.model.config.cross_attention:
            by_source["decoder outputs"] = _change(self.output, output, self.real_target)
        by_target = {
            "later decoder outputs": _change(self.output, later, ~first),
            "its own self-attention": _change(own, own_changed, first),
        }
        return [
            *(Check("the last source token", what, True, n) for what, n in by_source.items()),
            *(Check("the first target token", what, True, n) for what, n in by_target.items()),
        ]

    def _with_source_changed(self, where: Tensor) -> tuple[Tensor, Tensor]:
        return self._run(replace(self.batch, source=_other(self.batch.source, where)))

    def _with_target_changed(self, where: Tensor) -> tuple[Tensor, Tensor]:
        return self._run(replace(self.batch, target=_other(self.batch.target, where)))

    def _run(self, batch: Batch) -> tuple[Tensor, Tensor]:
        memory = self.model.encode(batch.source, batch.source_mask)
        return memory, self.model.decode(memory, batch.source_mask, batch.target, batch.target_mask)


def _other(tokens: Tensor, where: Tensor) -> Tensor:
    """Puts a different token at each chosen position. The masks are left as they were."""
    word = UNKNOWN + 1
    return torch.where(where, torch.where(tokens == word, UNKNOWN, word), tokens)


def _change(before: Tensor, after: Tensor, where: Tensor) -> float:
    return float((after - before)[where].abs().max())
