"""The end of training: scoring the kept weights, and fitting their confidence."""

from collections.abc import Sequence

from transformer_cli.data.examples import Example
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.streaming import decode_examples
from transformer_cli.decoding.translator import Decoded, Translator
from transformer_cli.evaluation.baselines import baselines_of
from transformer_cli.evaluation.calibration import Outcome, fit_calibration, outcomes_of
from transformer_cli.evaluation.likelihood import mean_loss
from transformer_cli.evaluation.metrics import Metrics
from transformer_cli.evaluation.suspects import find_suspects
from transformer_cli.fast.optimize import optimize
from transformer_cli.results import Result, Scores, SplitScores
from transformer_cli.tasks.task import TrainingData
from transformer_cli.training.hardware import Machine
from transformer_cli.training.progress import Checkpoint
from transformer_cli.training.validation import translator_of
from transformer_cli.training.weights import models_with

LEAST_EXACT_PROSE = 0.25  # below this, sentences have many right translations, not one


def assess(
    data: TrainingData, machine: Machine, checkpoints: Sequence[Checkpoint], seconds: float
) -> Translator:
    """The members as one model, with its `result`."""
    kept = {f"Member {number}": last.kept_weights for number, last in enumerate(checkpoints)}
    models = models_with(kept, data.config, data.preprocessor, data.lengths)
    models = [model.to(machine.ranks.device) for model in models]
    translator = translator_of(data, models, optimize(*models))

    examples, members = data.scored, [last.progress for last in checkpoints]
    metrics = Metrics.suiting([example.references for example in examples], data.task.is_tokenized)

    def scores_of(examples: Sequence[Example], decoded: Sequence[Decoded]) -> Scores:
        references = [example.references for example in examples]
        scores = metrics.scores(decoded, references, data.score_names)
        return Scores(loss=mean_loss(translator, examples), **scores)

    decoded = decode_examples(translator, examples, Search())
    member_scores = [progress.kept_scores for progress in members if progress.kept_scores]
    scores = member_scores[0] if len(members) == 1 else scores_of(examples, decoded)
    result = Result(
        steps=max(progress.step for progress in members),
        kept_step=max(progress.kept_step for progress in members),
        stopped_early=all(progress.step < data.steps for progress in members),
        parameters=machine.parameters,
        train_seconds=round(seconds, 3),
        validation_examples=len(examples),
        seen_in_training=data.seen_in_training,
        scores=scores,
        telling_scores=[name for name in metrics.telling if getattr(scores, name) is not None],
        baselines=baselines_of(examples, data.task),
        member_scores=member_scores if len(members) > 1 else [],
    )

    has_folds = data.config.train.folds > 1
    outcomes = _unseen_outcomes(data, examples, decoded, 1 if has_folds else len(members))
    if valid := data.scored_by_ensemble:
        together = decode_examples(translator, valid, Search())
        outcomes += _unseen_outcomes(data, valid, together, len(members))
        result.valid = SplitScores(
            examples=len(valid),
            scores=scores_of(valid, together),
            baselines=baselines_of(valid, data.task),
        )

    is_held_out = data.config.task.held_out or has_folds
    is_prose = data.preprocessor.is_prose and "bleu" in metrics.telling
    is_free_translation = is_prose and scores.exact_match < LEAST_EXACT_PROSE
    if is_held_out and not is_free_translation:
        result.calibration = fit_calibration(outcomes)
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
