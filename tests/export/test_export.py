import json
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import (
    JSON,
    QUICK,
    ROOT,
    code_blocks,
    nearly,
    number_pairs,
    record_of,
    sets,
    snapshot,
    text_task,
    write_tsv,
)

from transformer_cli import load
from transformer_cli.data.lengths import Lengths
from transformer_cli.decoding.options import Search
from transformer_cli.export import converter

TEXTS = [source for source, _ in number_pairs(20)] + ["", "One Ж </s>", "two " * 30]


def assert_same(found, expected):
    for row, other in zip(found, expected, strict=True):
        assert row == nearly(other, 1e-3)


def test_an_export_decodes_and_scores_as_its_run(text_run, cli):
    assert cli("export", text_run, "--to", "out/model", *JSON).json["equal"] >= 15
    for options in ([], ["--max-length", 3], ["--batch-size", 1]):
        assert_same(
            *(cli("decode", m, *TEXTS, *options, *JSON).lines for m in ("out/model", text_run))
        )
    data = sets(f"task.train={text_run.parent.parent / 'pairs.tsv'}")
    scores = [cli("evaluate", m, *data, *JSON).json for m in ("out/model", text_run)]
    assert scores[0] == scores[1]
    exported, run = (load(m).decode(TEXTS[:20], beam=4, n_best=2) for m in ("out/model", text_run))
    same = [(a, b) for a, b in zip(exported, run, strict=True) if a.output == b.output]
    assert len(same) >= 15 and all(len(result.alternatives) == 2 for result in exported)
    assert all(a.score == pytest.approx(b.score, abs=1e-3) for a, b in same)


@pytest.mark.parametrize(
    "setting",
    [
        *(f"model.positions={scheme}" for scheme in ("sinusoidal", "learned", "none")),
        "model.scale_embeddings=false",
        "task.tokenizer=word",
        "task.source_tokenizer=nfd",
    ],
)
def test_other_models_that_the_engine_can_express(setting, cli):
    pairs = [*number_pairs(40), ("</s> <unk>", "<s> </s>")]
    cli(
        "train",
        text_task(pairs),
        *sets(*QUICK, setting, "task.held_out=false", "model.pointer=false"),
        "--out",
        "run",
    )
    Path("pairs.tsv").unlink()
    cli("export", "run", "--to", "model")
    assert_same(*(cli("decode", m, *TEXTS[-5:], *JSON).lines for m in ("model", "run")))


def test_a_confident_beam_is_not_cut_short_and_int8_is_smaller(copy_run, cli):
    sizes = [
        cli("export", copy_run, "--to", *more, *JSON).json["bytes"]
        for more in (["a"], ["b", "--quantize", "int8"])
    ]
    assert sizes[1] < sizes[0]
    texts = ["1 2 3 4 5 6 7 8 9 0", "7 7 7 7 7 7 7 7", "5"]
    for folder in "ab":
        assert [result.output for result in load(folder).decode(texts, beam=5)] == texts


def test_an_export_never_imports_torch_and_serves_ctranslate2_alone(cli):
    cli("export", ROOT / "tests/stored/format-1/text", "--to", "model")
    script = """
import sys
from transformer_cli import load
from transformer_cli.cli.app import app
print(load("model").decode(["forty-two"])[0].output, file=sys.stderr)
for call in (["decode", "model", "one"], ["evaluate", "model"]):
    app(call, standalone_mode=False)
assert "torch" not in sys.modules
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    names = {}
    exec(code_blocks("docs/after-training.md", "python")[0], names)
    assert names["output"].startswith(load("model").decode(["two hundred"])[0].output)


@pytest.mark.parametrize(
    "setting",
    [
        "model.positions=relative",
        "model.norm=post",
        "model.causal_mask=false",
        "model.pointer=true",
    ],
)
def test_what_the_engine_cannot_express_is_named(setting, cli, refused):
    cli("train", *sets(*QUICK, "train.steps=1", setting), "--out", "run")
    assert setting in refused("export", "run", "--to", "model")


def test_what_the_engine_lacks_is_named(copy_run, cli, refused):
    cli("export", copy_run, "--to", "model")
    for option in (
        ["--trace"],
        ["--no-cache"],
        ["--temperature", 1],
        ["--step", 0],
        ["--member", 0],
        ["--without-head", "cross:0:0"],
    ):
        assert f"{option[0]} needs the run" in refused("decode", "model", "1", *option)
    assert "needs the run" in refused("inspect-attention", "model", "1")
    assert "not an empty folder" in refused("export", copy_run, "--to", "model")


def test_a_wrong_conversion_writes_nothing(copy_run, cli, monkeypatch):
    norm = converter._norm
    monkeypatch.setattr(
        converter, "_norm", lambda s, p: norm(s, p) or setattr(s, "gamma", -s.gamma)
    )
    assert "agrees with the run on only" in cli("export", copy_run, "--to", "model", status=1).err
    assert not [*Path().iterdir()]


def test_plain_output_over_several_windows_is_the_runs_up_to_a_bad_line(text_run, cli):
    cli("export", text_run, "--to", "model")
    lines = [*TEXTS * 3, "one " * 3000]
    options = ["--batch-size", 2, "--format", "plain"]
    ours, expected = (
        cli("decode", model, *options, stdin="\n".join(lines).encode(), status=2)
        for model in ("model", text_run)
    )
    assert ours.out == expected.out and len(ours.out.splitlines()) == 64
    assert f"line {len(lines)}" in ours.err


def test_each_line_has_its_own_limit_within_a_batch(text_run, cli, monkeypatch):
    cli("export", text_run, "--to", "model")
    monkeypatch.setattr(Lengths, "output_limit", lambda _, length: 1 + length // 2)
    ours, expected = (cli("decode", m, *TEXTS, "--format", "plain") for m in ("model", text_run))
    assert ours.out == expected.out
    assert ours.err.splitlines()[-1] == expected.err.splitlines()[-1]
    assert "cut at the length limit" in ours.err


def test_little_is_queued_so_that_a_stop_is_soon_obeyed(text_run, cli, monkeypatch):
    cli("export", text_run, "--to", "model")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    translator, queued = load("model").translator, []
    engine = translator.backend._engine

    class Watched:
        def __getattr__(self, name):
            queued.append(engine.num_queued_batches)
            return getattr(engine, name)

    translator.backend._engine = Watched()
    results = translator.search(TEXTS * 5, Search(beam=8, batch_size=1))
    assert len(results) == 5 * len(TEXTS) and 0 < max(queued) <= 4


def test_an_export_tells_nothing_of_the_machine(text_run, cli):
    cli("export", text_run, "--to", "model")
    manifest = Path("model/export.json").read_text()
    assert text_run.parent.parent.name not in manifest and Path.cwd().name not in manifest


def test_a_snapshot_is_exported_without_the_final_scores(cli):
    cli("train", *sets(*QUICK, "train.snapshots=2"), "--out", "run")
    cli("export", "run", "--step", 0, "--to", "model")
    assert json.loads(Path("model/export.json").read_text())["record"]["result"] is None
    assert cli("decode", "model", "1 2", *JSON).json["confidence"] is None


@pytest.mark.parametrize("name", ["model.bin", "export.json", "config.json", "vocabulary.json"])
def test_outputs_cannot_replace_a_file_of_the_export(name, copy_run, cli, refused):
    cli("export", copy_run, "--to", "model")
    before = snapshot("model")
    Path("link").symlink_to("model")
    for folder in ("model", "link"):
        assert "would overwrite" in refused("evaluate", "model", "--outputs", f"{folder}/{name}")
    assert snapshot("model") == before


@pytest.mark.parametrize("to", [".", "link"])
def test_the_working_folder_or_a_link_can_be_filled(to, copy_run, cli):
    if to == "link":
        Path("empty").mkdir()
        Path("link").symlink_to("empty")
    cli("export", copy_run, "--to", to)
    assert load(to).decode(["3 1"])[0].output == "3 1"


def test_auto_leaves_a_gpu_that_the_engine_cannot_use(copy_run, cli, refused, monkeypatch):
    import ctranslate2

    class WithoutCublas:
        def translate_batch(self, *_, **__):
            raise RuntimeError("Library libcublas.so.12 is not found or cannot be loaded")

    cli("export", copy_run, "--to", "model")
    real = ctranslate2.Translator
    monkeypatch.setattr(ctranslate2, "get_cuda_device_count", lambda: 1)
    monkeypatch.setattr(
        ctranslate2,
        "Translator",
        lambda path, kind, **more: WithoutCublas() if kind == "cuda" else real(path, kind, **more),
    )
    assert cli("decode", "model", "3 1", *JSON).json["output"] == "3 1"
    assert "libcublas" in refused("decode", "model", "3 1", "--device", "cuda")


def test_an_ensemble_gives_one_member_with_its_score_beside_the_whole(cli):
    cli("train", *sets(*QUICK, "train.members=2"), "--out", "run")
    export = cli("export", "run", "--member", 1, "--to", "model", *JSON).json
    result = record_of("run")["result"]
    assert export["member"] == 1
    assert export["scores"] == {"exact_match": result["member_scores"][1]["exact_match"]}
    assert export["ensemble_scores"] == {"exact_match": result["scores"]["exact_match"]}
    calls = [["model"], ["run", "--member", 1]]
    assert_same(*(cli("decode", *call, "3 1 4", *JSON).lines for call in calls))


def test_a_rare_label_that_fine_tuning_added_is_not_exported_unasked(cli, refused):
    pairs = [(f"item {number}", ["red", "green"][number % 2]) for number in range(30)]
    once = sets("train.steps=1", "train.folds=1")
    write_tsv("labels.tsv", pairs)
    cli("train", "labels.tsv", *sets(*QUICK), *once, "--out", "parent")
    write_tsv("labels.tsv", [*pairs, ("item 99", "confidential")])
    cli("train", "labels.tsv", "--from", "parent", *once, "--out", "child")
    remedy = refused("export", "child", "--to", "export").strip().split()[-1].rstrip(".")
    assert not Path("export").exists()
    cli("train", "labels.tsv", "--from", "parent", *once, *sets(remedy), "--out", "asked")
    cli("export", "asked", "--to", "export")
