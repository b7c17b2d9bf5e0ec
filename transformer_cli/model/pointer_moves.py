"""How the pointer moves along the source between two output tokens.

It has three kinds of move, like a cursor in an editor:

    step      a few places to the left or right, or stay
    search    to the next token on the right, or on the left, that the model finds a match
    restart   to the first match in the source, or to the last

Nobody says which move was right, so the pointer takes them all, each with its probability. Its
`position` is thus a distribution over the source. No move needs a table from every place to every
other, so an output token costs time in proportion to the source's length.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

REACH = 2  # the longest step
STEPS = 2 * REACH + 1  # from REACH places on the left to REACH on the right
ONE_TO_THE_RIGHT = REACH + 1
KINDS = STEPS + 4  # how many moves there are: the steps, two searches and two restarts
MATCHES = 4  # each of the last four has its own idea of a match

IMPOSSIBLE = -1e4  # as a logit. With -inf, the gradient would be NaN.
TINY = 1e-30  # as a probability, so that its logarithm is finite


class Moves(NamedTuple):
    """For one output token, or with a leading axis for all of them.

    Searches and restarts go both ways. The leftward one is held back to front, and so runs right.
    """

    steps: Tensor  # (..., STEPS, source): the chance of arriving here from each place nearby
    search_from: Tensor  # (..., 2, source): in logs. With `search_to`, see `plan_moves`.
    search_to: Tensor  # (..., 2, source)
    restart_from: Tensor  # (..., 2, source): the chance of restarting from here
    restart_to: Tensor  # (..., 2, source): where a restart lands


Mover = Callable[[Tensor], Tensor]  # from one distribution over places to the next


def plan_moves(
    kinds: Tensor,  # (KINDS, ..., source): a logit for each kind of move, from each place
    matches: Tensor,  # (MATCHES, ..., source): a logit for each place being a match
    last: Tensor,  # (..., 1): where each source has its end marker
) -> Moves:
    places = torch.arange(kinds.size(-1), device=kinds.device)
    choice = (kinds + _off_the_ends(places, last)).log_softmax(dim=0)
    steps, searches, restarts = choice.split([STEPS, 2, 2])

    # A search passes over each place that is no match, and stops at the first that is.
    stops, passes = _stops_and_passes(matches, places, last)
    passed_so_far = passes.cumsum(dim=-1)
    arrives = stops + passed_so_far - passes  # for a search that set out from the very start
    # One that sets out from place i has not had to pass the places up to i.
    sets_out = _left_reversed(searches) - passed_so_far[:2]
    return Moves(
        steps=_by_arrival(steps.exp()),
        search_from=sets_out.movedim(0, -2),
        search_to=arrives[:2].movedim(0, -2),
        restart_from=_left_reversed(restarts).exp().movedim(0, -2),
        restart_to=arrives[2:].exp().movedim(0, -2),
    )


def movers(moves: Moves) -> Iterable[Mover]:
    """One for each output token, from moves of the shape (batch, target, ...)."""
    by_token = zip(*(part.unbind(dim=1) for part in moves), strict=True)
    return [partial(move, moves=Moves(*parts)) for parts in by_token]


def move(position: Tensor, moves: Moves) -> Tensor:
    """From the distribution (..., source) before one move to that after it."""
    nearby = functional.pad(position, (REACH, REACH)).unfold(-1, position.size(-1), 1)
    stepped = (nearby * moves.steps).sum(dim=-2)

    # A running sum gathers, at each place, all the searches that set out before it.
    both_ways = torch.stack([position, position.flip(-1)], dim=-2)
    under_way = ((both_ways + TINY).log() + moves.search_from).logcumsumexp(dim=-1)
    before_here = functional.pad(under_way, (1, -1), value=IMPOSSIBLE)
    searched = (before_here + moves.search_to).exp()

    # A restart lands alike wherever it set out from, so one sum gathers them all.
    restarting = (both_ways * moves.restart_from).sum(dim=-1, keepdim=True)
    right, left = (searched + restarting * moves.restart_to).unbind(dim=-2)
    return stepped + right + left.flip(-1)


def _off_the_ends(places: Tensor, last: Tensor) -> Tensor:
    """IMPOSSIBLE for each move that would leave the source, and 0 for the others."""
    shortest_moves = [*range(-REACH, REACH + 1), 1, -1, 0, 0]
    landing = torch.stack([places + offset for offset in shortest_moves])
    landing = landing.view(KINDS, *[1] * (last.dim() - 1), -1)
    return IMPOSSIBLE * ((landing < 0) | (landing > last))


def _stops_and_passes(matches: Tensor, places: Tensor, last: Tensor) -> tuple[Tensor, Tensor]:
    """The log-chances of stopping at each place and of passing it, in the order of travel."""
    is_padding = places > last
    at_start = (places == 0).expand_as(is_padding)
    # A search that finds no match stops on the marker at that end.
    must_stop = torch.stack([places == last, at_start] * 2)
    stops = functional.logsigmoid(matches)
    passes = stops - matches  # log(1 − sigmoid(x))
    stops = stops * ~must_stop + IMPOSSIBLE * is_padding
    passes = passes * ~(must_stop | is_padding)
    return _left_reversed(stops), _left_reversed(passes)


def _left_reversed(rightward_and_leftward: Tensor) -> Tensor:
    """The first axis alternates between the two directions."""
    parts = rightward_and_leftward.unbind()
    return torch.stack([part.flip(-1) if n % 2 else part for n, part in enumerate(parts)])


def _by_arrival(steps: Tensor) -> Tensor:
    """From (offset, ..., place left) to (..., where from, place reached), leftmost first."""
    offsets = range(-REACH, REACH + 1)
    shifted = [chances.roll(n, dims=-1) for n, chances in zip(offsets, steps.unbind(), strict=True)]
    return torch.stack(shifted[::-1], dim=-2)
