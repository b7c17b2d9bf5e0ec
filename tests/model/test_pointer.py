"""The pointer against its definition, written out path by path."""

from itertools import product

import pytest
import torch
from helpers import CPU, JSON, ROOT, randomized, sets
from torch.utils.flop_counter import FlopCounterMode

from transformer_cli.data.batches import make_batch, make_source
from transformer_cli.decoding.beam import beam_search
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.steppers import CachedStepper, TextbookStepper, WholeModelStepper
from transformer_cli.fast import moves as fast_moves
from transformer_cli.model import pointer_moves
from transformer_cli.model.building import build_model
from transformer_cli.model.config import ModelConfig
from transformer_cli.model.pointer import SLOWLY, STAYING, WAYS
from transformer_cli.model.pointer_moves import KINDS, MATCHES, REACH
from transformer_cli.text.preprocessor import Preprocessor
from transformer_cli.text.tokenizers import END, Characters
from transformer_cli.training.loss import summed_loss

TOKENS = Characters(list("abAB-"))
PREPROCESSOR = Preprocessor(TOKENS, TOKENS, copies=True)


def pointer_model(states=1, seed=0):
    config = ModelConfig(16, 2, 16, 1, 1, pointer=True, pointer_states=states, neighbours=True)
    return randomized(build_model(config, PREPROCESSOR.vocabulary, 8), seed)


def batch_of(*pairs):
    return make_batch([PREPROCESSOR.encode_pair(*pair, "") for pair in pairs], CPU)


def search_along(places, match):
    """The chance of stopping at each of `places` in turn. The last is taken if none matches."""
    chances, still_going = {}, 1.0
    for place in places:
        stops = 1.0 if place == places[-1] else match[place]
        chances[place], still_going = still_going * stops, still_going * (1 - stops)
    return chances


def moves_from(here, kinds, matches):
    """`kinds` are the logits at `here`, and `matches` each place's chance, for each search."""
    everywhere = list(range(matches.size(1)))
    steps = [here + offset for offset in range(-REACH, REACH + 1)]
    landings = [{place: 1.0} if place in everywhere else {} for place in steps]
    routes = [everywhere[here + 1 :], everywhere[:here][::-1], everywhere, everywhere[::-1]]
    landings += [search_along(*route) for route in zip(routes, matches.tolist(), strict=True)]
    is_possible = torch.tensor([bool(landing) for landing in landings])
    chances = kinds.masked_fill(~is_possible, -torch.inf).softmax(dim=0).tolist()
    return [
        sum(
            chance * landing.get(place, 0)
            for chance, landing in zip(chances, landings, strict=True)
        )
        for place in everywhere
    ]


@torch.no_grad()
def sum_over_paths(model, batch):
    pointer, source, labels = model.generator, batch.source[0], batch.labels[0].tolist()
    memory = model.encode(batch.source, batch.source_mask)
    vectors = model.decode(memory, batch.source_mask, batch.target)[0]
    places = memory[0] + pointer.state_vectors.weight.unsqueeze(1)  # (state, place, d_model)
    spots = list(product(range(pointer.states), range(len(source))))

    tables = []  # for each output token: the chance of each move, and of then writing it
    for vector, label in zip(vectors, labels, strict=True):
        logits = pointer.decisions((pointer.query(vector) + pointer.key(places)).relu())
        kinds, matches, ways, switches = logits.split([KINDS, MATCHES, WAYS, pointer.states], dim=2)
        generated = (pointer.projection(vector) + pointer.source_projection(places)).softmax(dim=2)
        table = {}
        for (before, here), (state, there) in product(spots, spots):
            generate, copy, swap = ways[state, there].softmax(dim=0).tolist()
            writes = copy * (pointer.same[source[there]] == label)
            writes += swap * (pointer.other_case[source[there]] == label)
            writes += generate * (generated[state, there, label] if label < len(TOKENS) else 0)
            moves = moves_from(here, kinds[state, here], matches[state].T.sigmoid())[there]
            staying = STAYING * (torch.arange(pointer.states) == before)
            switch = (SLOWLY * switches[before, here] + staying).softmax(dim=0)[state]
            table[before, here, state, there] = float(switch * moves * writes)
        tables.append(table)

    total = 0.0
    for path in product(spots, repeat=len(labels)):
        chance = 1.0
        for table, before, after in zip(tables, [(0, 0), *path], path, strict=False):
            chance *= table[*before, *after]
        total += chance
    return total


@pytest.mark.parametrize("states", [1, 2])
@pytest.mark.parametrize("pair", [("ab", "bA"), ("a-bab", "-a"), ("añ", "Ñb"), ("b", "")])
def test_the_loss_is_a_sum_over_all_alignments(pair, states):
    model, batch = pointer_model(states), batch_of(pair)
    expected = -torch.tensor(sum_over_paths(model, batch)).log().item()
    assert summed_loss(model, batch).item() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("states", [1, 3])
def test_probabilities_add_up_and_padding_changes_nothing(states):
    model, pairs = pointer_model(states), [("ab", "bA"), ("a-bañbab", "ñ-aaab")]
    together = model(*batch_of(*pairs).inputs)
    assert torch.allclose(together.exp().sum(dim=2), torch.tensor(1.0), atol=1e-4)
    alone = model(*batch_of(pairs[0]).inputs)
    assert torch.allclose(together[:1, :3], alone, atol=1e-4)


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize("states", [1, 2])
@torch.inference_mode()
def test_cached_and_uncached_decoding_agree(states, width):
    model = pointer_model(states, seed=1)
    model.generator.projection.bias[END] -= 2
    ids = [PREPROCESSOR.encode_source(text, "").ids for text in ("abñ-Ba", "b", "AA-")]
    cached, *others = (
        beam_search(stepper(model, *make_source(ids, CPU)), [7, 3, 9], Search(width))
        for stepper in (CachedStepper, TextbookStepper, WholeModelStepper)
    )
    for other in others:
        for ours, theirs in zip(cached, other, strict=True):
            assert ours == [(h.ids, pytest.approx(h.logprob, abs=1e-4), h.finished) for h in theirs]


@pytest.mark.parametrize("match_bias", [0, 20, 200], ids=["unsure", "sharp", "past float64"])
@pytest.mark.parametrize("states", [1, 2])
def test_routes_give_the_loss_and_gradients_of_the_plain_moves(states, match_bias):
    batch = batch_of(("a-bañbab-AB", "ñ-aaabB-"), ("ab", "bA"), ("", "a"))
    plain, fast = pointer_model(states), pointer_model(states)
    fast_moves.use_routes(fast)
    assert fast.generator.movers is fast_moves.movers_by_routes
    found = []
    for model in (plain, fast):
        model.generator.decisions.bias.data[KINDS : KINDS + MATCHES] += match_bias
        loss = summed_loss(model, batch)
        gradients = torch.autograd.grad(loss, [*model.parameters()], materialize_grads=True)
        found.append(torch.cat([part.flatten() for part in (loss, *gradients)]))
    assert torch.allclose(*found, atol=2e-3, rtol=1e-3)


def test_an_edited_move_does_without_routes(monkeypatch):
    move = pointer_moves.move
    monkeypatch.setattr(pointer_moves, "move", lambda *given, moves: move(*given, moves) ** 2)
    model = pointer_model()
    fast_moves.use_routes(model)
    assert model.generator.movers is pointer_moves.movers


def test_no_tensor_grows_faster_than_source_times_target():
    def largest_saved(length):
        model, batch, sizes = pointer_model(), batch_of(("a" * length, "b" * length)), []
        memory = model.encode(batch.source, batch.source_mask)
        vectors = model.decode(memory, batch.source_mask, batch.target)
        saving = torch.autograd.graph.saved_tensors_hooks(lambda t: sizes.append(t.numel()), bool)
        with saving, FlopCounterMode(display=False) as counter:
            state = model.generator.start(batch.source, memory, batch.source_mask)
            model.generator(vectors, batch.target, state)
        return torch.tensor([sum(sizes), counter.get_total_flops()])

    assert (largest_saved(120) / largest_saved(60)).max() < 4.1


@torch.no_grad()
def test_a_long_walk_goes_in_legs_and_gives_the_same(monkeypatch):
    model, batch = pointer_model(states=2), batch_of(("a-bañbab", "ñ-aaabB-"), ("ab", "bA"))
    whole, cells = model(*batch.inputs), []
    monkeypatch.setattr("transformer_cli.model.pointer.MOST_CELLS", 100)
    model.generator.decisions.register_forward_hook(
        lambda _layer, _inputs, output: cells.append(output[..., 0].numel())
    )
    assert torch.allclose(model(*batch.inputs), whole, atol=1e-4)
    assert len(cells) > 1 and max(cells) <= 100


@pytest.mark.parametrize("letter", ["ß", "李"])
def test_an_unseen_letter_without_another_case_has_one_id(letter):
    source, target = PREPROCESSOR.encode_pair(f"a{letter}", letter, "")
    table = PREPROCESSOR.vocabulary.copy_table
    assert table.same[source[-1]] == table.other_case[source[-1]] == target[0] >= len(TOKENS)


def test_long_holds_far_past_its_trained_length(cli, forget_plugins):
    plugin = ["--plugin", ROOT / "examples/puzzles.py"]
    cli("train", "long", *plugin, *sets("task.name=repeat", "train.steps=150"), "--out", "run")
    scores = cli("evaluate", "run", *plugin, "--lengths", 60, "--samples", 5, *JSON).json
    assert scores["exact_match"] == 1
