"""Tests a user's own task, attention or position scheme, without training."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from random import Random
from typing import Any

import torch
from torch import Tensor, nn

from transformer_cli.config.recipe import Recipe
from transformer_cli.errors import InputError
from transformer_cli.fast.optimize import optimize
from transformer_cli.fast.probe import probe
from transformer_cli.model.attention import ATTENTIONS, attention
from transformer_cli.model.config import ModelConfig
from transformer_cli.model.masks import subsequent_mask
from transformer_cli.model.positions import SCHEMES, Positions
from transformer_cli.system.devices import seeded
from transformer_cli.tasks.preparing import settings_for
from transformer_cli.tasks.puzzles import PUZZLES
from transformer_cli.tasks.synthetic import SYMBOLS

TOLERANCE = 1e-4
BATCH, HEADS, KEYS, D_K = 2, 3, 7, 8

Findings = Iterator[tuple[str, bool]]  # a rule's name, and whether it held in one case

# Once one of these is broken, the rules after it cannot be tested.
BASIC_RULES = ("shapes", "finite_outputs", "deterministic", "keeps_shape", "draws_tokens")
FAULTS = {
    "shapes": "the shapes are wrong: output must be (batch, heads, query, d_k), and weights "
    "(batch, heads, query, key)",
    "finite_outputs": "an output is NaN or infinite. Is -inf multiplied by 0?",
    "rows_sum_to_1": "a query's weights do not sum to 1. Take the softmax over the keys, the last "
    "axis, and mask before it",
    "no_negative_weight": "some weights are negative",
    "no_weight_on_masked_keys": "masked keys get weight. True means “may attend”: fill the other "
    "scores with a very negative number, before the softmax",
    "masked_keys_have_no_effect": "masked keys or values change the output. Compute it from the "
    "masked weights, and swap axes with transpose, not view or reshape",
    "deterministic": "the same inputs give other outputs. For dropout, call a parameter `dropout`",
    "uses_the_values": "the values do not reach the output. It is the weights times `value`",
    "finite_gradients": "a gradient is NaN or infinite, or none flows back. Is something detached?",
    "adds_order": "it defines none of add_to, self_order and cross_order, so it does nothing",
    "any_length": "it fails on positions past `longest`, which decoding can reach. Clamp them",
    "keeps_shape": "add_to must return a tensor of the shape that it was given",
    "follows_positions": "decoding token by token gives other results than a whole sentence. Use "
    "the `positions` argument, not the length of the input",
    "ignores_padding": "a sentence changes with the padding beside it",
    "tokens": "`tokens` must be distinct strings without spaces",
    "draws_tokens": "`draw` must return a list of the task's tokens",
    "answers_in_tokens": "`solve` must return a list of strings that are all among `tokens`",
    "repeatable": "the same seed gives other examples. Use only the `random` that `draw` gets",
    "leaves_source": "`solve` changes the list that it is given",
}


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    message: str | None  # what is wrong


@dataclass(frozen=True)
class Verdict:
    name: str
    key: str  # the config key that chooses it
    passed: bool
    checks: list[Check]
    matches_reference: bool | None  # for attention; False may well be meant


def check_part(key: str, name: str, explain: Callable[[Exception], str]) -> Verdict:
    """`explain` words an exception that the part raises."""
    tests = {"task.name": _task, "model.attention": _attention, "model.positions": _positions}
    held: dict[str, bool] = {}
    crash = None
    try:
        with seeded(0):
            for rule, holds in tests[key](name):
                held[rule] = held.get(rule, True) and holds
                if not holds and rule in BASIC_RULES:
                    break
    except InputError as error:
        crash = error.message
    except Exception as error:
        crash = explain(error)
    matches = held.pop("matches_reference", False) if key == "model.attention" else None
    checks = [Check("runs", not crash, crash)]
    checks += [Check(rule, holds, None if holds else FAULTS[rule]) for rule, holds in held.items()]
    return Verdict(name, key, all(check.passed for check in checks), checks, matches)


def _attention(name: str) -> Findings:
    padding = (torch.arange(KEYS) < torch.tensor([[KEYS - 1], [3]])).view(BATCH, 1, 1, KEYS)
    yield from _attention_case(name, KEYS, padding & subsequent_mask(KEYS))  # as in the decoder
    yield from _attention_case(name, 5, padding)  # as in cross-attention
    yield from _attention_case(name, 1, padding)  # as in a cached step


def _attention_case(name: str, queries: int, mask: Tensor) -> Findings:
    def attend(*inputs: Tensor) -> Any:
        return ATTENTIONS[name](*inputs, mask, None, nn.Dropout(0))

    query = torch.randn(BATCH, HEADS, queries, D_K, requires_grad=True)
    key = torch.randn(BATCH, HEADS, KEYS, D_K, requires_grad=True)
    value = torch.randn(BATCH, HEADS, KEYS, D_K, requires_grad=True)
    output, weights = attend(query, key, value)
    right_output, right_weights = attention(query, key, value, mask)
    assert right_weights is not None

    def moves_output(*inputs: Tensor) -> bool:
        return not _close(attend(*inputs)[0], output)

    yield "shapes", _same_shape(output, right_output) and _same_shape(weights, right_weights)
    yield "finite_outputs", bool(output.isfinite().all() & weights.isfinite().all())
    yield "rows_sum_to_1", _close(weights.sum(dim=-1), torch.tensor(1.0))
    yield "no_negative_weight", not (weights < -TOLERANCE).any()
    yield "no_weight_on_masked_keys", _close(weights * ~mask, torch.tensor(0.0))
    yield "deterministic", not moves_output(query, key, value)

    new_query, new_key, new_value = map(torch.randn_like, (query, key, value))
    is_seen = mask.any(dim=2).unsqueeze(3)  # (batch, 1, key, 1): by at least one query
    with_masked_changed = key.where(is_seen, new_key), value.where(is_seen, new_value)
    yield "masked_keys_have_no_effect", not moves_output(query, *with_masked_changed)
    yield "uses_the_values", moves_output(query, key, new_value)

    # Whatever the output depends on must get a gradient.
    trials = {query: (new_query, key, value), key: (query, new_key, value)}
    trials[value] = (query, key, new_value)
    used = [changed for changed, inputs in trials.items() if moves_output(*inputs)]
    flows = [gradient.isfinite().all() and gradient.any() for gradient in _gradients(output, used)]
    yield "finite_gradients", bool(flows) and all(flows)
    yield "matches_reference", _close(output, right_output) and _close(weights, right_weights)


def _positions(name: str) -> Findings:
    hooks = ("add_to", "self_order", "cross_order")
    overridden = [getattr(SCHEMES[name], hook) is not getattr(Positions, hook) for hook in hooks]
    yield "adds_order", any(overridden)
    model, batch = probe(ModelConfig(positions=name))
    vectors = torch.randn(BATCH, KEYS, model.config.d_model)
    added = model.encoder.embeddings.positions.add_to(vectors, torch.arange(KEYS))
    yield "keeps_shape", _same_shape(added, vectors)
    try:
        log_probs = model(*batch.inputs)  # one position longer than the model was told
    except IndexError:
        yield "any_length", False
        return
    gradients = _gradients(log_probs, list(model.parameters()))
    yield "finite_gradients", all(gradient.isfinite().all() for gradient in gradients)
    length = int(batch.source_mask[1].sum())  # of the second source, without its padding
    alone = model(batch.source[1:, :length], batch.target[1:], batch.source_mask[1:, :, :length])
    yield "ignores_padding", _close(alone, log_probs[1:])
    yield "follows_positions", optimize(model).kv_cache


def _task(name: str) -> Findings:
    settings = settings_for(Recipe(name, [], None, [], [f"task.name={name}"]))
    puzzle = PUZZLES[name](settings.get("task.symbols", SYMBOLS))
    tokens = puzzle.tokens
    are_words = all(isinstance(token, str) and token.split() == [token] for token in tokens)
    yield "tokens", are_words and len(set(tokens)) == len(tokens)

    def is_sequence(value: object) -> bool:
        return isinstance(value, list) and all(token in tokens for token in value)

    for seed in range(200):
        length = Random(seed).randint(settings["task.min_length"], settings["task.max_length"])
        source = puzzle.draw(Random(seed), length)
        yield "draws_tokens", is_sequence(source)
        yield "repeatable", source == puzzle.draw(Random(seed), length)
        given = list(source)
        answer = puzzle.solve(given)
        yield "answers_in_tokens", is_sequence(answer)
        yield "repeatable", answer == puzzle.solve(list(source))
        yield "leaves_source", given == source


def _same_shape(found: object, right: Tensor) -> bool:
    return getattr(found, "shape", None) == right.shape


def _close(one: Tensor, other: Tensor) -> bool:
    return bool((one - other).abs().max() <= TOLERANCE)


def _gradients(output: Tensor, inputs: list[Tensor]) -> tuple[Tensor, ...]:
    if not output.requires_grad or not inputs:
        return ()
    total = (output * torch.randn_like(output)).sum()
    return torch.autograd.grad(total, inputs, materialize_grads=True)
