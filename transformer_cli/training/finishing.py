"""The end of a run: scoring the kept weights, fitting their confidence, and recording that."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

import torch

from transformer_cli.data.examples import Example
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.streaming import decode_examples
from transformer_cli.decoding.torch_backend import TorchBackend
from transformer_cli.decoding.translator import Decoded, Translator
from transformer_cli.evaluation.baselines import baselines_of
from transformer_cli.evaluation.calibration import fit_calibration, outcomes_of
from transformer_cli.evaluation.likelihood import mean_loss
from transformer_cli.evaluation.metrics import Metrics
from transformer_cli.evaluation.suspects import find_suspects
from transformer_cli.fast.optimize import Tricks, optimize
from transformer_cli.runs.folder import Run
from transformer_cli.runs.lifecycle import finish_run
from transformer_cli.runs.members import MetricsRow, members_of, write_metrics
from transformer_cli.runs.record import Result, Scores, SplitScores
from transformer_cli.runs.weights import read_model
from transformer_cli.tasks.task import TrainingData
from transformer_cli.text.pairs import evenly_spaced
from transformer_cli.training.checkpoint import Progress

LEAST_EXACT_PROSE = 0.25  # below this, sentences have many right translations, not one


def finish(
    run: Run,
    data: TrainingData,
    members: Sequence[Progress],
    parameters: int,
    seconds: float,
    device: torch.device,
    tricks: Tricks,
) -> None:
    """Every member must have saved its weights. `tricks` were tried in training, and still hold."""
    models = [read_model(own, data.preprocessor, own.weights) for own in members_of(run)]
    models = [model.to(device).eval() for model in models]
    optimize(*models)
    backend = TorchBackend(models, data.preprocessor, tricks)
    translator = Translator(backend, data.preprocessor, data.config, data.lengths, run)
    kept = [progress.kept_scores for progress in members if progress.kept_scores]

    examples = data.scored
    metrics = Metrics.suiting([own.references for own in examples], translator.task.is_tokenized)
    decoded = decode_examples(translator, examples, Search())
    scores = kept[0] if len(kept) == 1 else _scores(translator, examples, decoded, metrics)
    result = Result(
        steps=max(progress.step for progress in members),
        kept_step=max(progress.kept_step for progress in members),
        stopped_early=all(progress.step < data.steps for progress in members),
        parameters=parameters,
        train_seconds=round(seconds, 3),
        validation_examples=len(examples),
        seen_in_training=data.seen_in_training,
        scores=scores,
        telling_scores=[name for name in metrics.telling if getattr(scores, name) is not None],
        length_penalty=run.record.parent.length_penalty if run.record.parent else 1.0,
        baselines=baselines_of(examples, translator.task),
        member_scores=kept if len(kept) > 1 else [],
    )

    has_folds = data.config.train.folds > 1
    outcomes = outcomes_of(examples, decoded, members=1 if has_folds else translator.members)
    if data.valid_split:
        valid = evenly_spaced(data.valid_split, data.config.train.eval_examples)
        by_ensemble = decode_examples(translator, valid, Search())
        outcomes += outcomes_of(valid, by_ensemble, translator.members)
        result.valid = SplitScores(
            examples=len(valid),
            scores=_scores(translator, valid, by_ensemble, metrics),
            baselines=baselines_of(valid, translator.task),
        )

    is_unseen = data.config.task.held_out or has_folds
    is_free_translation = "bleu" in metrics.telling and scores.exact_match < LEAST_EXACT_PROSE
    if is_unseen and not (is_free_translation and data.preprocessor.is_prose):
        result.calibration = fit_calibration(outcomes)
    if result.calibration and has_folds:
        result.suspects = find_suspects(translator, examples, decoded, result.calibration)

    if len(members) > 1:
        write_metrics(run.store, _mean_metrics(members))
    finish_run(run, result)


def _scores(
    translator: Translator,
    examples: Sequence[Example],
    decoded: Sequence[Decoded],
    metrics: Metrics,
) -> Scores:
    names = {*translator.task.validation_scores, translator.config.train.best_by}
    scores = metrics.scores(decoded, [own.references for own in examples], names)
    return Scores(loss=mean_loss(translator, examples), **scores)


def _mean_metrics(members: Sequence[Progress]) -> list[MetricsRow]:
    by_step: dict[int, list[MetricsRow]] = defaultdict(list)
    for progress in members:
        for row in progress.metrics:
            by_step[row["step"]].append(row)
    return [
        {name: fmean(row[name] for row in rows) for name in rows[0]} | {"step": step}
        for step, rows in sorted(by_step.items())
    ]
