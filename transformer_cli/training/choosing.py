"""Keeping the candidate that does best on the held-out rows, with as little training as may be.

A rival trains in up to three rounds, and is dropped after any in which it falls behind:

    1. two members, for a quarter of their steps, if they have many;
    2. the same two, to the end;
    3. the other members.

Each round goes on from the one before, so a rival that stays is as if it had trained alone.
"""

from collections.abc import Sequence
from statistics import fmean

from transformer_cli.errors import Diverged, Interrupted
from transformer_cli.evaluation.choice import (
    Mark,
    exact_match,
    is_clearly_behind,
    merit,
    winners_luck,
)
from transformer_cli.results import CandidateScore
from transformer_cli.system.stopping import Stop
from transformer_cli.tasks.auto_tokens import LABELS
from transformer_cli.tasks.candidates import share_of_known_labels
from transformer_cli.training.candidate import Candidate
from transformer_cli.training.hardware import set_up_hardware
from transformer_cli.training.workers import Workers

GOOD_ENOUGH = 0.95  # from this exact match on, an odd row or two would decide the choice
FIRST_MEMBERS = 2  # as many as a small machine trains at once, and the same on any other
EARLY_SHARE, FEWEST_EARLY_STEPS = 0.25, 100
HOPELESS = 0.8  # of the leader's merit, that early


def choose(
    candidates: Sequence[Candidate], stop: Stop, workers: Workers
) -> tuple[Candidate, list[CandidateScore], float]:
    """The first has been trained. Gives the best, every score, and the best one's luck."""
    leader, *rivals = candidates
    tried, finished = [leader], [leader]
    for rival in rivals:
        to_beat = exact_match(leader.trial.marks)
        if to_beat >= GOOD_ENOUGH:
            break
        if rival.data.candidate == LABELS and share_of_known_labels(rival.data) <= to_beat:
            continue  # it can be right only where it has learned the label
        tried.append(rival)
        rival.observer.trying(rival.data)
        try:
            if _stays_in_the_race(rival, leader, stop, workers):
                finished.append(rival)
        except Diverged:
            tried.remove(rival)
            rival.observer.note(f"The loss of {rival.data.candidate} diverged, so it is left out.")
        except Interrupted as error:
            error.message = f"Stopped while trying {rival.data.candidate}, which will begin again."
            raise
        leader = max(finished, key=lambda candidate: merit(candidate.trial.marks))

    set_up_hardware(leader.data, leader.ranks)
    scores = [_score(each, each is leader, each in finished) for each in tried]
    luck = winners_luck([candidate.trial.marks for candidate in finished])
    return leader, scores, luck


def _stays_in_the_race(rival: Candidate, leader: Candidate, stop: Stop, workers: Workers) -> bool:
    rival.begin()
    early = int(EARLY_SHARE * rival.data.steps)
    if early >= FEWEST_EARLY_STEPS:
        rival.train(stop, workers, FIRST_MEMBERS, until=early)
        if merit(rival.trial.marks) < HOPELESS * merit(_on_same_rows(leader, rival)):
            return False
    if rival.data.config.train.ensemble_size > FIRST_MEMBERS:
        rival.train(stop, workers, FIRST_MEMBERS)
        ours, theirs = rival.trial.marks, _on_same_rows(leader, rival)
        # The user asked for a pretrained model, so it gets the benefit of the doubt.
        is_in_doubt = rival.data.config.base and not is_clearly_behind(ours, theirs)
        if merit(ours) <= merit(theirs) and not is_in_doubt:
            return False
    rival.train(stop, workers)
    return True


def _on_same_rows(leader: Candidate, rival: Candidate) -> list[Mark]:
    sources = {example.source for example in rival.trial.examples}
    rows = zip(leader.trial.examples, leader.trial.marks, strict=True)
    return [mark for example, mark in rows if example.source in sources]


def _score(candidate: Candidate, is_kept: bool, has_finished: bool) -> CandidateScore:
    marks = candidate.trial.marks
    return CandidateScore(
        name=candidate.data.candidate,
        exact_match=exact_match(marks),
        loss=fmean(mark.loss for mark in marks),
        kept=is_kept,
        examples=len(marks),
        dropped_early=not has_finished,
    )
