"""The pointer's moves on a short source, as one product for each output token.

`move` takes some twenty small operations, and twice as many backwards. But the chance of any kind
of move from place i to place j has three factors:

    leaving[i] × route[i, j] × arriving[j]

The route is 1 where that kind can lead from i to j, and 0 elsewhere. It is the same for every
token, and grows with the square of the source's length.
"""

from collections.abc import Callable, Iterable
from functools import cache, partial

import torch
from torch import Tensor, nn

from transformer_cli.fast.probe import agree, probe_length
from transformer_cli.model.pointer import Pointer
from transformer_cli.model.pointer_moves import (
    KINDS,
    MATCHES,
    REACH,
    Mover,
    Moves,
    movers,
    plan_moves,
)

MOST_PLACES = 64
# A search's two factors can be huge and tiny. Float64 holds them up to about e to this power.
LARGEST_LOG = 600.0


def use_routes(model: nn.Module) -> None:
    pointers = [module for module in model.modules() if isinstance(module, Pointer)]
    if pointers and agree(partial(_random_walk, movers), partial(_random_walk, movers_by_routes)):
        for pointer in pointers:
            pointer.movers = movers_by_routes


def movers_by_routes(moves: Moves) -> Iterable[Mover]:
    places = moves.steps.size(-1)
    is_suited = moves.steps.is_cpu and places <= MOST_PLACES  # a GPU would have to wait for `max`
    if not is_suited or moves.search_from.max() > LARGEST_LOG:
        return movers(moves)

    steps = moves.steps.unbind(dim=-2)
    leaving = [*_in_order(_exp(moves.search_from)), *_in_order(moves.restart_from)]
    leaving += [torch.ones_like(steps[0])] * len(steps)
    arriving = [*_in_order(_exp(moves.search_to)), *_in_order(moves.restart_to), *steps]
    routes = _routes(places)
    by_token = zip(_by_token(leaving), _by_token(arriving), strict=True)
    return [partial(_move, leaves, routes, arrives) for leaves, arrives in by_token]


def _move(leaving: Tensor, routes: Tensor, arriving: Tensor, position: Tensor) -> Tensor:
    under_way = torch.bmm(leaving * position.flatten(0, 1), routes)
    return (under_way * arriving).sum(dim=0).float().view_as(position)


@cache
@torch.inference_mode(False)  # training may use them next
def _routes(count: int) -> Tensor:
    """As (kind, place left, place reached): the searches, the restarts and the steps."""
    places = torch.arange(count)
    distance = places - places.unsqueeze(1)
    anywhere = torch.ones_like(distance, dtype=torch.bool)
    steps = [distance == offset for offset in range(REACH, -REACH - 1, -1)]
    return torch.stack([distance > 0, distance < 0, anywhere, anywhere, *steps]).double()


def _exp(logs: Tensor) -> Tensor:
    logs = logs.double()
    with torch.no_grad():
        logs.clamp_(min=-LARGEST_LOG - 100)  # exp is ten times as slow where it gives 0
    return logs.exp()


def _in_order(both_ways: Tensor) -> tuple[Tensor, Tensor]:
    rightward, leftward = both_ways.unbind(dim=-2)
    return rightward, leftward.flip(-1)


def _by_token(kinds: list[Tensor]) -> tuple[Tensor, ...]:
    """From (batch, target, states, source) for each kind to (kind, batch × states, source)."""
    stacked = torch.stack([kind.transpose(0, 1).double() for kind in kinds], dim=1)
    return stacked.flatten(2, 3).unbind()


def _random_walk(movers_of: Callable[[Moves], Iterable[Mover]]) -> Tensor:
    """Where three moves lead, for two rows in two states."""
    places = min(probe_length(), MOST_PLACES)
    kinds, matches = torch.randn(KINDS + MATCHES, 2, 3, 2, places).split([KINDS, MATCHES])
    last = torch.tensor([places - 1, places // 2]).view(2, 1, 1, 1)
    position = torch.rand(2, 2, places)
    for move in movers_of(plan_moves(kinds, matches, last)):
        position = move(position)
    return position
