import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from helpers import QUICK, same_bytes, write_tsv

from transformer_cli import __version__, load, make_model, train


def test_an_open_file_decodes_like_its_lines(text_run):
    translator, texts = load(text_run, torch.device("cpu")), ["twenty-one", "", "nine"]
    Path("in.txt").write_bytes("\r\n".join([*texts, ""]).encode("utf-8-sig"))
    with Path("in.txt").open(encoding="utf-8", newline="") as lines:
        assert translator.decode(lines) == translator.decode(texts)


@pytest.mark.parametrize(
    ("texts", "options", "name"),
    [
        ([b"1"], {}, "texts"),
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


def test_train_is_quiet_works_off_the_main_thread_and_leaves_the_random_state(capfd):
    settings = dict(setting.split("=") for setting in QUICK) | {"model.dropout": 0.1}
    state, handler = torch.get_rng_state(), signal.getsignal(signal.SIGINT)
    with ThreadPoolExecutor(2) as pool:
        jobs = [pool.submit(train, "reverse", settings, out=out, device="cpu") for out in "ab"]
        translator = jobs[0].result()
    assert same_bytes("a", "b")
    assert translator.evaluate(split="test", samples=20).examples == 20
    assert torch.tensor(translator.attention("3 1 4", "4 1").cross).shape == (1, 4, 3, 4)
    assert len(translator.score(["3 1 4"], ["4 1 3"])[0].token_logprobs) == 4
    translator.decode(["3"], temperature=1)
    assert torch.get_rng_state().equal(state) and signal.getsignal(signal.SIGINT) is handler
    assert capfd.readouterr() == ("", "")


def test_a_config_may_be_a_dict(cli, capsys):
    write_tsv("pairs.tsv", [("a", "b"), ("c", "d")])
    config = {"task": {"name": "text", "train": Path("pairs.tsv")}, "train": {"steps": 40}}
    with torch.no_grad():
        translator = train(
            config, {"model": {"residuals": True}, "task.valid": None}, progress=True
        )
    assert "Training runs/config" in capsys.readouterr().err
    assert translator.evaluate(sources=[*"aac"], references=[*"xbx"]).exact_match == 1 / 3
    assert translator.evaluate(sources=[*"ac"], references=[["x", "b"], "x"]).exact_match == 1 / 2
    assert train(config, parent="runs/config").run.record.parent.folder == "runs/config"
    with pytest.raises(ValueError, match=r"train\.steps"):
        train(config, {"train.steps": 2.5})
    assert cli("--version").out.strip() == __version__


def test_results_show_in_a_notebook(text_run):
    translator, text = load(text_run), "<b>one</b>"
    results = [
        translator.decode([text], beam=2, n_best=2),
        translator.evaluate(samples=3),
        translator.score([text], [text]),
        translator.attention(text, text),
    ]
    for page in (result._repr_html_() for result in results):
        assert "<table" in page and "<b>one" not in page
