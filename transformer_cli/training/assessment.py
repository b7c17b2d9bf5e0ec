"""The end of training: scoring the kept weights, and fitting their confidence."""

from collections.abc import Sequence

from transformer_cli.data.examples import Example
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.streaming import decode_examples
from transformer_cli.decoding.translator import Decoded, Translator
from transformer_cli.evaluation.baselines import baselines_of
from transformer_cli.evaluation.calibration import Outcome, fit_calibration, outcomes_of
from transformer_cli.evaluation.likelihood import loss_per_token, mean_loss
from transformer_cli.evaluation.metrics import Metrics
from transformer_cli.evaluation.suspects import find_suspects
from transformer_cli.results import CandidateScore, Result, Scores, SplitScores
from transformer_cli.tasks.task import TrainingData
from transformer_cli.training.candidate import Candidate

LEAST_EXACT_PROSE = 0.25  # below this, sentences have many right translations, not one


def assess(
    kept: Candidate, candidates: list[CandidateScore], luck: float, seconds: float
) -> Translator:
    """Its members as one model, with a `result`. `luck` is what choosing it added to its score."""
    data, members = kept.data, [last.progress for last in kept.checkpoints]
    translator, examples, decoded, marks = kept.trial
    metrics = Metrics.suiting([example.references for example in examples], data.task.is_tokenized)

    def scores_of(examples: Sequence[Example], decoded: Sequence[Decoded], loss: float) -> Scores:
        references = [example.references for example in examples]
        return Scores(loss=loss, **metrics.scores(decoded, references, data.score_names))

    member_scores = [progress.kept_scores for progress in members if progress.kept_scores]
    loss = loss_per_token(mark.logprobs for mark in marks)
    as_scored = member_scores[0] if len(members) == 1 else scores_of(examples, decoded, loss)
    scores = as_scored.model_copy(update={"exact_match": max(0.0, as_scored.exact_match - luck)})
    result = Result(
        steps=max(progress.step for progress in members),
        kept_step=max(progress.kept_step for progress in members),
        stopped_early=all(progress.step < data.steps for progress in members),
        parameters=kept.parameters,
        train_seconds=round(seconds, 3),
        validation_examples=len(examples),
        seen_in_training=data.seen_in_training,
        scores=scores,
        telling_scores=[name for name in metrics.telling if getattr(scores, name) is not None],
        baselines=baselines_of(examples, data.task),
        member_scores=member_scores if len(members) > 1 else [],
        candidates=candidates if data.candidate else [],
        winners_luck=luck,
    )

    has_folds = data.config.train.folds > 1
    outcomes = _unseen_outcomes(data, examples, decoded, 1 if has_folds else translator.opinions)
    if valid := data.scored_by_ensemble:
        together = decode_examples(translator, valid, Search())
        outcomes += _unseen_outcomes(data, valid, together, translator.opinions)
        result.valid = SplitScores(
            examples=len(valid),
            scores=scores_of(valid, together, mean_loss(translator, valid)),
            baselines=baselines_of(valid, data.task),
        )

    is_held_out = data.config.task.held_out or has_folds
    is_prose = data.preprocessor.is_prose and "bleu" in metrics.telling
    is_free_translation = is_prose and scores.exact_match < LEAST_EXACT_PROSE
    if is_held_out and not is_free_translation:
        result.calibration = fit_calibration(outcomes)
        if luck:  # its outputs on these rows were right a little too often
            result.calibration.ceiling *= scores.exact_match / max(luck, as_scored.exact_match)
    if result.calibration and has_folds:
        result.suspects = find_suspects(translator, examples, decoded, result.calibration)
    translator.result = result
    return translator


def _unseen_outcomes(
    data: TrainingData, examples: Sequence[Example], decoded: Sequence[Decoded], members: int
) -> list[Outcome]:
    """A row that a forebear learned would make the model seem more reliable than it is."""
    unseen = [n for n, row in enumerate(examples) if row.source not in data.seen_by_forebears]
    return outcomes_of([examples[n] for n in unseen], [decoded[n] for n in unseen], members)
