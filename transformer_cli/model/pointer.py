"""The pointer: an output layer that walks along the source, and can copy from where it stands.

The paper's generator has to learn to copy each token on its own, from thousands of pairs. For each
output token, the pointer does two things:

    1. It moves (pointer_moves.py).
    2. It writes: the source token under it, that token in the other case, or one that it generates.

Training never says where it should stand. The probability of an output is a sum over all the paths
that write it, and the forward algorithm of a hidden Markov model gives that sum exactly: keep a
distribution over positions, move it, and weigh it by each position's chance of writing the token.
This is the exact hard attention of Wu and Cotterell (2019), with copying and with moves backward.

A pointer may also be in one of a few `states`, such as "first pass" and "second pass".

A source token that the vocabulary lacks gets a *spare id*, past the vocabulary's end, so that it
can be copied all the same. text/copying.py hands those out.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from transformer_cli.model.config import ModelConfig
from transformer_cli.model.generator import OutputLayer
from transformer_cli.model.pointer_moves import (
    KINDS,
    MATCHES,
    ONE_TO_THE_RIGHT,
    TINY,
    movers,
    plan_moves,
)
from transformer_cli.model.vocabulary import CopyTable

WIDTH = 32  # of the vector that joins a decoder state with a source position
MOST_CELLS = 2**16  # output tokens times places, in one leg of a batch's walk
WAYS = 3  # how many there are to write: generate, copy, and copy in the other case
COPY = 1
LEAST_CHANCE = 1e-12  # of any token, so that the loss is finite and the pointer is never lost
# A fresh pointer tends to keep its state, and learns only slowly when to change it. Otherwise
# training settles on a single state before it has found a use for the others.
STAYING, SLOWLY = 2.0, 0.1


class Source(NamedTuple):
    """What the pointer reads off a source, once."""

    keys: Tensor  # (batch, states, source, WIDTH)
    tokens: Tensor  # (batch, states × source, vocabulary): what each place would generate
    same: Tensor  # (batch, source): the id that a copy writes
    other_case: Tensor  # (batch, source)
    last: Tensor  # (batch,): the place of the end marker


class Writing(NamedTuple):
    """How each place would write each output token."""

    tokens: Tensor  # (batch, target, vocabulary): what the decoder would generate
    generate: Tensor  # (batch, target, states, source): weighs the product of the two `tokens`
    copy: Tensor  # (batch, target, states, source): the chance of copying
    copy_other_case: Tensor  # likewise


@dataclass
class PointerState:
    source: Source
    position: Tensor  # (batch, states, source): where it stood to write the newest token
    writing: Writing | None = None  # how it wrote that one. None before the first.

    def keep(self, rows: Tensor) -> None:
        self.source = _rows_of(self.source, rows)
        self.position = self.position[rows]
        self.writing = self.writing and _rows_of(self.writing, rows)


class Pointer(OutputLayer):
    same: Tensor
    other_case: Tensor

    def __init__(self, config: ModelConfig, vocabulary: int, table: CopyTable) -> None:
        super().__init__()
        self.states, self.vocabulary = config.pointer_states, vocabulary
        self.with_spare_ids = len(table.target_classes)
        self.register_buffer("same", torch.tensor(table.same), persistent=False)
        self.register_buffer("other_case", torch.tensor(table.other_case), persistent=False)
        self.state_vectors = nn.Embedding(self.states, config.d_model)
        self.query = nn.Linear(config.d_model, WIDTH)
        self.key = nn.Linear(config.d_model, WIDTH, bias=False)
        self.decisions = nn.Linear(WIDTH, KINDS + MATCHES + WAYS + self.states)
        self.projection = nn.Linear(config.d_model, vocabulary)
        self.source_projection = nn.Linear(config.d_model, vocabulary, bias=False)
        self.dropout = nn.Dropout(config.dropout)
        self.movers = movers

    @torch.no_grad()
    def lean_toward_copying(self) -> None:
        """Has a fresh pointer prefer to move one place to the right and copy."""
        self.decisions.weight.mul_(0.2)  # so that the biases outweigh the random weights
        kinds, matches, ways, _ = self.decisions.bias.zero_().split(
            [KINDS, MATCHES, WAYS, self.states]
        )
        kinds[ONE_TO_THE_RIGHT] = 1
        matches.fill_(-1.5)  # so that a search gets some way before it stops
        ways[COPY] = 1

    def start(self, src: Tensor, memory: Tensor, src_mask: Tensor) -> PointerState:
        """`src` begins with <s>, on which the pointer stands at first."""
        # (batch, states, source, d_model)
        places = memory.unsqueeze(1) + self.state_vectors.weight.unsqueeze(1)
        logits = self.source_projection(self.dropout(places)).flatten(1, 2)
        source = Source(
            keys=self.dropout(self.key(places)),
            tokens=logits.float().softmax(dim=-1),
            same=self.same[src],
            other_case=self.other_case[src],
            last=src_mask.bool().sum(dim=(1, 2)) - 1,
        )
        position = torch.zeros(places.shape[:3], device=src.device)
        position[:, 0, 0] = 1
        return PointerState(source, position)

    def forward(
        self,
        x: Tensor,  # (batch, target, d_model)
        tgt: Tensor,  # (batch, target): the tokens that the decoder read
        state: PointerState,
    ) -> Tensor:  # (batch, target, vocabulary and spare ids)
        # A walk holds a vector for each output token at each place, so a long one goes in legs.
        leg = max(1, MOST_CELLS // state.position.numel())
        chances = []
        for vectors, tokens in zip(x.split(leg, dim=1), tgt.split(leg, dim=1), strict=True):
            positions, writing = self.walk(vectors, tokens, state)
            with torch.autocast(x.device.type, enabled=False):
                chances.append(self._next_tokens(positions, writing, state.source))
        return (torch.cat(chances, dim=1) + LEAST_CHANCE).log()

    def loss(self, log_probs: Tensor, labels: Tensor, smoothing: float) -> Tensor:
        """Smoothing leaves out the spare ids, which only a copy can write."""
        loss = functional.nll_loss(log_probs, labels, reduction="sum")
        if not smoothing:
            return loss
        uniform = -log_probs[:, : self.vocabulary].mean(dim=-1).sum()
        return (1 - smoothing) * loss + smoothing * uniform

    def walk(self, x: Tensor, tgt: Tensor, state: PointerState) -> tuple[Tensor, Writing]:
        """The forward algorithm. Gives where the pointer stands to write the token after each of
        `tgt`, as (batch, target, states, source), and leaves `state` at the last of them."""
        kinds, matches, ways, switches = self._decide(x, state.source)
        tokens = self.projection(self.dropout(x)).float().softmax(dim=-1)
        # Products of small probabilities need all the digits of fp32.
        with torch.autocast(x.device.type, enabled=False):
            moves = plan_moves(kinds, matches, state.source.last.view(-1, 1, 1, 1))
            writing = _plan_writing(ways, tokens, state.source)
            wrote = _chances_of_having_written(tgt, writing, state)

            position, positions = state.position, []
            by_token = zip(wrote.unbind(1), switches.unbind(1), self.movers(moves), strict=True)
            for chance, switch, move in by_token:
                # Bayes' rule: the pointer stood where the token just read was likely written.
                position = position * chance
                position = position / position.sum(dim=(1, 2), keepdim=True)
                if self.states > 1:
                    position = (position.unsqueeze(2) * switch).sum(dim=1)
                position = move(position)
                positions.append(position)

        state.position = position
        state.writing = Writing(*(part[:, -1:] for part in writing))
        return torch.stack(positions, dim=1), writing

    def _decide(self, x: Tensor, source: Source) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Every decision depends on the output so far and on the place where it is made."""
        queries = self.dropout(self.query(x))
        # (batch, target, states, source, WIDTH)
        joined = (queries[:, :, None, None] + source.keys[:, None]).relu_()
        # With the kind of decision first, a softmax over it runs along whole rows, and is faster.
        logits = self.decisions(joined).float().movedim(-1, 0).contiguous()
        kinds, matches, ways, next_states = logits.split([KINDS, MATCHES, WAYS, self.states])
        # (batch, target, state before, state after, source)
        next_states = next_states.movedim(0, 3)
        is_staying = torch.eye(self.states, device=x.device).unsqueeze(-1)
        switches = (SLOWLY * next_states + STAYING * is_staying).softmax(dim=3)
        return kinds, matches, ways, switches

    def _next_tokens(self, positions: Tensor, writing: Writing, source: Source) -> Tensor:
        """Each token's probability: what every place would write, weighed by standing there."""
        generating = (positions * writing.generate).flatten(2)
        chances = writing.tokens * (generating @ source.tokens)
        chances = functional.pad(chances, (0, self.with_spare_ids - self.vocabulary))
        for way, ids in [(writing.copy, source.same), (writing.copy_other_case, source.other_case)]:
            copying = (positions * way).sum(dim=2)
            chances = chances.scatter_add(2, ids.unsqueeze(1).expand_as(copying), copying)
        return chances


def chances_of_writing(labels: Tensor, writing: Writing, source: Source) -> tuple[Tensor, Tensor]:
    """For each place, the chance that it generates each label, and that it copies it."""
    vocabulary = writing.tokens.size(-1)
    known = labels.clamp(max=vocabulary - 1).unsqueeze(2)  # a spare id cannot be generated
    by_decoder = writing.tokens.gather(2, known) * (labels < vocabulary).unsqueeze(2)
    by_place = source.tokens.mT.gather(1, known.expand(-1, -1, source.tokens.size(1)))
    generated = writing.generate * (by_decoder * by_place).view_as(writing.generate)

    wanted = labels[:, :, None, None]
    copied = writing.copy * (source.same[:, None, None] == wanted)
    copied = copied + writing.copy_other_case * (source.other_case[:, None, None] == wanted)
    return generated, copied


def _plan_writing(ways: Tensor, tokens: Tensor, source: Source) -> Writing:
    """A generated token must suit the decoder and the place alike, so their chances multiply."""
    generate, copy, copy_other_case = ways.softmax(dim=0)
    totals = (tokens @ source.tokens.mT).view_as(generate)  # dividing by these makes them sum to 1
    return Writing(tokens, generate / (totals + TINY**0.5), copy, copy_other_case)


def _chances_of_having_written(tgt: Tensor, writing: Writing, state: PointerState) -> Tensor:
    """Each token that the decoder reads was written one step earlier. Only <s> was not."""

    def chances(labels: Tensor, earlier: Writing) -> Tensor:
        generated, copied = chances_of_writing(labels, earlier, state.source)
        return generated + copied + LEAST_CHANCE

    if state.writing:
        first = chances(tgt[:, :1], state.writing)
    else:
        first = torch.ones_like(state.position).unsqueeze(1)
    if tgt.size(1) == 1:
        return first
    later = chances(tgt[:, 1:], Writing(*(part[:, :-1] for part in writing)))
    return torch.cat([first, later], dim=1)


def _rows_of[Parts: (Source, Writing)](parts: Parts, rows: Tensor) -> Parts:
    return type(parts)(*(part.index_select(0, rows) for part in parts))
