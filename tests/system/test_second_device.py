"""A pretended GPU. Its tensors are on the CPU but marked, and mixing the two kinds is an error."""

import pytest
import torch
from helpers import JSON, QUICK, SCHEMES, largest_difference, sets, text_task
from torch import Tensor
from torch.overrides import TorchFunctionMode

GPU, CPU = torch.device("cuda", 0), torch.device("cpu")
MAY_MIX = ("copy_", "_has_compatible_shallow_copy_type", "__set__")


def tree_leaves(value):
    """torch's own functions for nested values are general, and took most of these tests' time."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [leaf for item in value for leaf in tree_leaves(item)]
    return [value]


def tree_map(function, value):
    if isinstance(value, dict):
        return {key: tree_map(function, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)([tree_map(function, item) for item in value])
    return function(value)


def is_marked(tensor):
    return getattr(tensor.untyped_storage(), "on_gpu", False)


def marked(value):
    if isinstance(value, Tensor):
        value.untyped_storage().on_gpu = True
    return value


def names_gpu(value):
    return isinstance(value, torch.device | str) and str(value).startswith("cuda")


class SecondDevice(TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, func.__name__
        leaves = tree_leaves((args, kwargs))
        tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        on_gpu = any(map(is_marked, tensors))
        if name in ("_parse_to", "device"):
            return func(*args, **kwargs)
        if name == "__get__" and on_gpu:
            pretended = {"device": GPU, "is_cuda": True, "is_cpu": False}
            attribute = func.__self__.__name__
            return pretended[attribute] if attribute in pretended else marked(func(*args))
        if name in ("numpy", "__array__") and on_gpu:
            raise TypeError("a tensor on the GPU has no numpy form")
        if name == "cpu" or (
            name == "to"
            and any(x == CPU or x == "cpu" for x in leaves[1:] if not isinstance(x, Tensor))
        ):
            return func(*args, **kwargs).clone()
        to_gpu = any(map(names_gpu, leaves))
        # As in torch, a number held in a tensor may be anywhere.
        strays = [tensor for tensor in tensors if tensor.dim() and not is_marked(tensor)]
        if on_gpu and strays and name not in MAY_MIX:
            raise RuntimeError(f"{name} got tensors on two devices")
        if to_gpu:
            args, kwargs = tree_map(lambda x: CPU if names_gpu(x) else x, (args, kwargs))
        result = func(*args, **kwargs)
        if name == "to" and to_gpu and not on_gpu:
            result = result.clone()
        return tree_map(marked, result) if to_gpu or (on_gpu and name not in MAY_MIX) else result


@pytest.fixture
def second_device(monkeypatch):
    pretended = {
        "is_available": lambda: True,
        "device_count": lambda: 1,
        "get_device_name": lambda _: "pretended",
        "get_device_capability": lambda _: (7, 5),
        "default_generators": [torch.default_generator],
    }
    for name, value in pretended.items():
        monkeypatch.setattr(torch.cuda, name, value)
    with SecondDevice():
        yield


def test_a_misplaced_tensor_fails(second_device):
    there = torch.ones(2).to(GPU)
    assert (there * 2).device == GPU and there.cpu().device == CPU
    for mistake in (lambda: there + torch.ones(2), lambda: there[torch.arange(1)], there.numpy):
        with pytest.raises((RuntimeError, TypeError)):
            mistake()


@pytest.mark.parametrize(
    "settings",
    [
        *([f"model.positions={scheme}", "train.shortlist=8"] for scheme in SCHEMES[:4]),
        ["model.pointer=true", "model.pointer_states=2", "model.window=2", "model.token_dropout=0"],
    ],
    ids=lambda settings: settings[0],
)
def test_every_command_keeps_its_tensors_on_the_device(settings, second_device, cli):
    options = [*QUICK, "train.steps=2", "model.dropout=0", *settings]
    options += ["train.accumulation=2", "train.eval_examples=2"]
    train = ["train", text_task([("ab c", "d"), ("e", "fg hi")] * 9), *sets(*options), *JSON]
    train += sets("task.held_out=false", "task.tokenizer=char")
    assert cli(*train, "--out", "gpu").json["device"] == "cuda:0"
    beam = ["--beam", 3, "--n-best", 2, "--max-length", 4]
    assert cli("decode", "gpu", "ab", "e", *beam, *JSON).lines
    if settings[0] not in ("model.positions=sinusoidal", "model.pointer=true"):
        return  # the other commands do nothing of their own with positions
    cli(*train, "--out", "cpu", "--device", "cpu")
    for device in ("cpu", "cuda"):
        cli(
            "train",
            "--resume",
            device.replace("cuda", "gpu"),
            "--set",
            "train.steps=3",
            "--device",
            device,
        )
    assert largest_difference("cpu", "gpu") < 1e-3
    for call in (
        ["decode", "gpu", "ab", "e", "--beam", 2, "--no-cache", "--max-length", 4],
        ["decode", "gpu", "ab", "--trace", "--max-length", 2],
        ["evaluate", "gpu", "--max-length", 2, "--samples", 2],
        ["inspect-masks", "gpu", "--verify"],
        ["inspect-attention", "gpu", "ab"],
        ["inspect-model", "gpu"],
        ["explain", "gpu", "ab", "--target", "d", "--without-head", "cross:0:1"],
        ["decode", "gpu", "ab", "e", "--temperature", 1, "--max-length", 4],
        ["score", "gpu", "--source", "pairs.tsv", "--reference", "pairs.tsv"],
        ["report", "gpu", "ab"],
        ["train", "text.yaml", "--from", "gpu", *sets("train.steps=1", "task.held_out=false")],
    ):
        assert cli(*call, *JSON).lines
