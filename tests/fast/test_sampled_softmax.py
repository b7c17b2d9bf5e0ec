from random import Random

import pytest
import torch
from helpers import CPU, QUICK, largest_difference, random_model, sets, text_task

from transformer_cli.data.batches import make_batch
from transformer_cli.fast.loss import chunked_loss
from transformer_cli.fast.sampled_softmax import sample_tokens, sampling_chances
from transformer_cli.text.pairs import Pair
from transformer_cli.text.tokenizers import END

VOCABULARY = 600


def zipf_pairs(count):
    random, tokens = Random(0), range(4, VOCABULARY)
    weights = [1 / rank for rank in range(1, len(tokens) + 1)]
    return [Pair(*(random.choices(tokens, weights, k=6) for _ in "st")) for _ in range(count)]


CORPUS = zipf_pairs(500)
PAIRS = CORPUS[:4]


def loss_and_gradient(model, shortlist):
    loss = chunked_loss(model, make_batch(PAIRS, CPU), 0.1, sample=shortlist)
    gradients = torch.autograd.grad(loss, list(model.parameters()))
    return loss.detach(), torch.cat([gradient.to_dense().flatten() for gradient in gradients])


@pytest.mark.parametrize("size", [1, 100, 590])
def test_chances_add_up_to_the_size_and_favour_common_tokens(size):
    chances = sampling_chances(CORPUS, VOCABULARY, size)
    assert chances.sum().item() == pytest.approx(size, rel=0.01)
    assert 0 < chances.min() < chances[4] <= 1


def test_a_shortlist_holds_every_label_and_stands_for_the_vocabulary():
    chances = sampling_chances(CORPUS, VOCABULARY, 100)
    lists = [sample_tokens(chances, PAIRS, seed, CPU) for seed in range(200)]
    labels = {END, *(token for pair in PAIRS for token in pair.target)}
    for tokens, stands_for in lists:
        counts = dict(zip(tokens.tolist(), stands_for.tolist(), strict=True))
        assert all(counts[label] == 1 for label in labels)
        assert len(tokens) < 160
    represented = torch.stack([shortlist.stands_for.sum() for shortlist in lists])
    assert represented.mean().item() == pytest.approx(VOCABULARY, rel=0.03)


def test_on_average_a_shortlist_gives_the_whole_loss_and_gradient():
    model, chances = random_model(VOCABULARY), sampling_chances(CORPUS, VOCABULARY, 150)
    draws = [loss_and_gradient(model, sample_tokens(chances, PAIRS, n, CPU)) for n in range(400)]
    loss, gradient = (torch.stack(values).mean(dim=0) for values in zip(*draws, strict=True))
    whole_loss, whole_gradient = loss_and_gradient(model, None)
    assert loss.item() == pytest.approx(whole_loss.item(), rel=0.005)
    assert (gradient - whole_gradient).norm() < 0.04 * whole_gradient.norm()


def test_a_shortlist_changes_training_but_not_with_accumulation(cli):
    train = ["train", text_task(), *sets(*QUICK, "train.steps=4", "model.dropout=0")]
    for out, size, pieces in [("whole", 0, 1), ("large", 9999, 1), ("one", 20, 1), ("four", 20, 4)]:
        options = sets(f"train.shortlist={size}", f"train.accumulation={pieces}")
        assert ("saves nothing" in cli(*train, *options, "--out", out).err) == (out == "large")
    assert largest_difference("whole", "large") == 0
    assert largest_difference("one", "four") < 1e-5 < largest_difference("one", "whole")
