from pathlib import Path

import pytest
import torch

from transformer_cli import load, make_model


def test_an_open_file_decodes_like_its_lines(text_run):
    translator, texts = load(text_run, torch.device("cpu")), ["twenty-one", "", "nine"]
    Path("in.txt").write_bytes("\r\n".join([*texts, ""]).encode("utf-8-sig"))
    with Path("in.txt").open(encoding="utf-8", newline="") as lines:
        assert translator.decode(lines) == translator.decode(texts)


@pytest.mark.parametrize(
    ("texts", "options", "name"),
    [
        ([None], {}, "texts"),
        ("1 2", {}, "texts"),
        (None, {}, "texts"),
        (["1"], {"beam": 2.5}, "beam"),
        (["1"], {"beam": None}, "beam"),
        (["1"], {"max_length": "3"}, "max_length"),
        (["1"], {"cache": "no"}, "cache"),
        (["1"], {"beams": 2}, "beams"),
    ],
)
def test_a_bad_argument_to_decode_is_named(texts, options, name, copy_run):
    with pytest.raises(ValueError, match=f"`{name}"):
        load(copy_run).decode(texts, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"h": 0},
        {"encoder_layers": -1},
        {"d_model": 2.5},
        {"dropout": 1.5},
        {"src_vocab": 0},
        {"positions": "alibi"},
        {"layers": 3},
    ],
)
def test_a_bad_argument_to_make_model_is_named(options):
    with pytest.raises(ValueError, match=f"`{next(iter(options))}`"):
        make_model(**{"src_vocab": 5, "tgt_vocab": 5} | options)
