"""The masks that the model's attention receives for a padded batch, and a test that they work."""

from collections.abc import Iterator, Sequence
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
MOVE, STAY = True, False  # what the watched outputs should do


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
        *trial.future_tokens(),
        *trial.padding_content(),
        *trial.padding_amount(),
        *trial.visible_tokens(),
    ]


class _Trial:
    def __init__(self, translator: Translator, pairs: Sequence[Pair]) -> None:
        self.model, self.pairs, self.device = translator.model, pairs, translator.device
        self.batch = make_batch(pairs, self.device, PADDING)
        self.memory, self.output = self._run(self.batch)
        self.source_position = _positions(self.batch.source)
        self.target_position = _positions(self.batch.target)
        # Where the last real token of each sentence stands, as (batch, 1).
        self.source_end = torch.tensor([[len(pair.source)] for pair in pairs], device=self.device)
        self.target_end = torch.tensor([[len(pair.target)] for pair in pairs], device=self.device)
        self.real_source = self.source_position <= self.source_end
        self.real_target = self.target_position <= self.target_end

    def future_tokens(self) -> Iterator[Check]:
        width = self.batch.target.size(1)
        changes = []
        for first in range(1, width, max(1, width // MOST_POSITIONS)):
            _, output = self._with_target_changed(self.target_position >= first)
            changes.append(_change(self.output, output, self.target_position < first))
        largest = float(torch.tensor(changes).max())  # unlike Python's max, this keeps a NaN
        yield Check("future target tokens", "earlier decoder outputs", STAY, largest)

    def padding_content(self) -> Iterator[Check]:
        memory, output = self._with_source_changed(~self.real_source)
        yield from self._real_outputs_stay("content of source padding", memory, output)
        first_pad = self.target_position == self.target_end + 1
        _, output = self._with_target_changed(first_pad)
        change = _change(self.output, output, ~first_pad)
        yield Check("content of target padding", "other decoder outputs", STAY, change)

    def padding_amount(self) -> Iterator[Check]:
        memory, output = self._run(make_batch(self.pairs, self.device, MORE_PADDING))
        memory, output = memory[:, : self.memory.size(1)], output[:, : self.output.size(1)]
        yield from self._real_outputs_stay("amount of padding", memory, output)

    def visible_tokens(self) -> Iterator[Check]:
        changed, last = "the last source token", self.source_position == self.source_end
        memory, output = self._with_source_changed(last)
        yield Check(changed, "other encoder outputs", MOVE, _change(self.memory, memory, ~last))
        if self.model.config.cross_attention:
            change = _change(self.output, output, self.real_target)
            yield Check(changed, "decoder outputs", MOVE, change)

        changed, first = "the first target token", self.target_position == 0
        _, output = self._with_target_changed(first)
        yield Check(changed, "later decoder outputs", MOVE, _change(self.output, output, ~first))
        # The residual path moves a position's own output anyway, so watch the attention itself.
        before = self._self_attention(self.batch.target)
        after = self._self_attention(_other(self.batch.target, first))
        yield Check(changed, "its own self-attention", MOVE, _change(before, after, first))

    def _real_outputs_stay(self, changed: str, memory: Tensor, output: Tensor) -> Iterator[Check]:
        change = _change(self.memory, memory, self.real_source)
        yield Check(changed, "encoder outputs", STAY, change)
        change = _change(self.output, output, self.real_target)
        yield Check(changed, "decoder outputs", STAY, change)

    def _self_attention(self, target: Tensor) -> Tensor:
        """What the decoder's first layer gathers, as (batch, target, heads, d_k)."""
        calls = watch_forward(self.model, replace(self.batch, target=target))
        return calls["decoder"][0].output.transpose(1, 2)

    def _with_source_changed(self, where: Tensor) -> tuple[Tensor, Tensor]:
        return self._run(replace(self.batch, source=_other(self.batch.source, where)))

    def _with_target_changed(self, where: Tensor) -> tuple[Tensor, Tensor]:
        return self._run(replace(self.batch, target=_other(self.batch.target, where)))

    def _run(self, batch: Batch) -> tuple[Tensor, Tensor]:
        memory = self.model.encode(batch.source, batch.source_mask)
        return memory, self.model.decode(memory, batch.source_mask, batch.target, batch.target_mask)


def _positions(tokens: Tensor) -> Tensor:
    return torch.arange(tokens.size(1), device=tokens.device).expand_as(tokens)


def _other(tokens: Tensor, where: Tensor) -> Tensor:
    """Puts a different token at each chosen position. The masks are left as they were."""
    word = UNKNOWN + 1
    return torch.where(where, torch.where(tokens == word, UNKNOWN, word), tokens)


def _change(before: Tensor, after: Tensor, where: Tensor) -> float:
    return float((after - before)[where].abs().max())
