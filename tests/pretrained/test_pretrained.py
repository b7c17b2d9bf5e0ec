"""Tiny random models, made and saved by `transformers`. One file, since importing that is slow."""

import json
import shutil
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from unittest import mock

import huggingface_hub
import pytest
import torch
import transformers
from helpers import (
    CPU,
    JSON,
    largest_difference,
    metrics_of,
    nearly,
    randomized,
    record_of,
    sets,
    stopped_after,
    write_tsv,
)
from huggingface_hub import errors
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file
from tiny_models import PAIRS, make_flan, make_marian, make_t5

from transformer_cli import load, train
from transformer_cli.data.batches import make_batch
from transformer_cli.data.lengths import Lengths
from transformer_cli.decoding.options import Search
from transformer_cli.decoding.steppers import TextbookStepper
from transformer_cli.errors import CliError, InputError
from transformer_cli.export import exporter
from transformer_cli.fast.optimize import optimize
from transformer_cli.inspection.trace import trace_decoding
from transformer_cli.model.lora import with_adapters
from transformer_cli.pretrained.checkpoint import Checkpoint
from transformer_cli.pretrained.weights import pretrained_model
from transformer_cli.text.pairs import Pair, Row
from transformer_cli.text.pretrained_text import PretrainedPreprocessor
from transformer_cli.text.profile import learn_profile
from transformer_cli.text.tokenizers import END, PAD, UNKNOWN, stored_tokenizer
from transformer_cli.training import choosing

FAMILIES = ["t5", "flan", "marian"]
COMMIT = "c0ffee" + "0" * 34


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """Each family's folder, and the model that `transformers` has of it."""
    makers = [lambda folder: make_t5(folder, d_kv=8), make_flan, make_marian]
    models = {}
    for name, make in zip(FAMILIES, makers, strict=True):
        model = make(folder := tmp_path_factory.mktemp(name))
        waves = {k: v.clone() for k, v in model.state_dict().items() if "embed_positions" in k}
        randomized(model).load_state_dict(waves, strict=False)
        model.save_pretrained(folder)
        models[name] = folder, model
    return models


@pytest.fixture
def t5(saved):
    """A copy, to change."""
    return Path(shutil.copytree(saved["t5"][0], "t5"))


@pytest.fixture(scope="module")
def pieces(saved):
    return Checkpoint.find(str(saved["t5"][0])).tokenizers[0]


def batch_for(checkpoint):
    """One pair is long enough for the farthest bucket, and the other is padded."""
    source, target = checkpoint.tokenizers
    pairs = [PAIRS[0], [" ".join(side) for side in zip(*PAIRS[:40], strict=True)]]
    return make_batch([Pair(source.encode(a)[:140], target.encode(b)[:140]) for a, b in pairs], CPU)


def log_probs_of(name):
    checkpoint = Checkpoint.find(str(name))
    return pretrained_model(checkpoint).eval()(*batch_for(checkpoint).inputs)


def change_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("family", FAMILIES)
def test_log_probabilities_are_those_of_transformers(saved, family):
    folder, reference = saved[family]
    checkpoint = Checkpoint.find(str(folder))
    batch, rows = batch_for(checkpoint), torch.tensor(checkpoint.sides[0].rows)
    assert batch.source.size(1) > 130 and batch.target.size(1) > 130
    logits = reference(
        rows[batch.source], batch.source != PAD, decoder_input_ids=rows[batch.target]
    ).logits
    expected = batch.at_labels(logits.log_softmax(dim=-1))[:, rows[1:]]
    model = pretrained_model(checkpoint).eval()
    plain = model(*batch.inputs)
    tricks = optimize(model.requires_grad_(False))
    assert tricks.lost_in_decoding() == []
    for log_probs in (plain, model(*batch.inputs)):
        torch.testing.assert_close(batch.at_labels(log_probs)[:, 1:], expected, atol=1e-4, rtol=0)


@pytest.mark.filterwarnings("ignore:Recommended")
@pytest.mark.parametrize("family", ["t5", "marian"])
def test_tokens_are_those_of_transformers(saved, family):
    folder, _ = saved[family]
    kind = transformers.T5Tokenizer if family == "t5" else transformers.MarianTokenizer
    reference, checkpoint = kind.from_pretrained(folder), Checkpoint.find(str(folder))
    whole = "a <extra_id_0> b <extra_id_12>" if family == "t5" else ">>de<< one"
    rows = checkpoint.sides[0].rows
    for text in [*PAIRS[0], *PAIRS[1], "Martínez  {a} 😀😀 ﬁve", whole]:
        for tokenizer, key in zip(checkpoint.tokenizers, ["text", "text_target"], strict=True):
            expected = reference(**{key: text}, add_special_tokens=False).input_ids
            assert [rows[n] for n in tokenizer.encode(text)] == expected


def test_a_tokenizer_as_transformers_saves_it(t5, pieces):
    reference = transformers.T5Tokenizer.from_pretrained(t5)
    reference.add_tokens(["<sep>"])
    reference.save_pretrained(t5)
    (t5 / "spiece.model").unlink()
    from_json = Checkpoint.find("t5").tokenizers[0]
    [row] = reference("<sep>", add_special_tokens=False).input_ids
    assert from_json.encode("<sep>") == [row + 1]  # our <s> comes before it
    for text in [*PAIRS[5], "ﬁve  Łódź <b>a</s>"]:
        assert from_json.split(text) == pieces.split(text)


def test_weights_in_a_pickle_or_in_several_files(saved, t5):
    expected, tensors = log_probs_of(t5), load_file(saved["t5"][0] / "model.safetensors")
    (t5 / "model.safetensors").unlink()
    torch.save(tensors, t5 / "pytorch_model.bin", _use_new_zipfile_serialization=False)
    with pytest.raises(InputError, match=r"from before torch 1\.6"):
        log_probs_of(t5)
    torch.save(tensors, t5 / "pytorch_model.bin")
    assert log_probs_of(t5).equal(expected)
    saved["t5"][1].save_pretrained(t5, max_shard_size="20KB")
    assert len(Checkpoint.find("t5").weight_files) > 1
    torch.testing.assert_close(log_probs_of(t5), expected)


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung"),)


def test_a_pickle_runs_no_code(t5):
    (t5 / "model.safetensors").unlink()
    torch.save({"shared.weight": Trap()}, t5 / "pytorch_model.bin")
    with pytest.raises(InputError, match="something other than tensors"):
        log_probs_of(t5)
    assert not Path("sprung").exists()


@pytest.mark.parametrize("file", ["config.json", "model.safetensors", "spiece.model"])
def test_a_damaged_or_missing_file_is_named(t5, file):
    (t5 / file).write_bytes((t5 / file).read_bytes()[:-50])
    with pytest.raises(InputError, match=rf"({file}|The tokenizer) of .* is damaged"):
        log_probs_of(t5)
    (t5 / file).unlink()
    with pytest.raises(InputError, match=f"has (no|neither) .*{file}"):
        log_probs_of(t5)


@pytest.mark.parametrize(("family", "file"), [("t5", "spiece.model"), ("marian", "target.spm")])
def test_a_tokenizer_that_is_cut_anywhere_is_refused(saved, family, file):
    path = Path(shutil.copytree(saved[family][0], "cut"), file)
    whole = path.read_bytes()
    for length in [0, *range(300, 320)]:  # one of these is the end of a piece
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match="is damaged"):
            log_probs_of("cut")


def test_a_name_or_folder_that_is_nearly_a_model_gets_a_hint(t5, refused):
    write_tsv("pairs.tsv", PAIRS[:8])
    for command in (["decode"], ["compare"], ["fill", "pairs.tsv", "--from"]):
        assert "hf:org/tiny" in refused(*command, "org/tiny")
    (t5 / "config.json").unlink()
    assert "has no config.json" in refused("decode", "t5", "one")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "gpt2"}, "type 'gpt2'. Only the encoder-decoders T5"),
        ({"feed_forward_proj": "gated-silu"}, "only 'relu' or 'gated-gelu' can be read"),
        ({"num_layers": 3}, "it lacks 'encoder.block.2"),
        ({"num_layers": 1}, "config.json .* more encoder layers than its 1"),
        ({"num_decoder_layers": 1}, "config.json .* more decoder layers than its 1"),
        ({"vocab_size": 150}, "config.json .* more tokens than its 150"),
        ({"num_layers": 10**9}, "config.json"),
        ({"d_ff": 25}, "does not fit"),
        ({"d_model": "wide"}, "config.json"),
        ({"vocab_size": 10**10}, "config.json"),
    ],
)
def test_a_config_that_cannot_be_followed(t5, changes, message):
    change_config(t5, **changes)
    with pytest.raises(InputError, match=message):
        log_probs_of(t5)


@pytest.fixture
def hub(t5, monkeypatch):
    """Stands in for the client, and serves the tiny T5 under any name."""
    home = Path("cache/models--org--tiny").resolve()

    def serve(repository, revision, allow_patterns):
        (snapshot := home / "snapshots" / COMMIT).mkdir(parents=True, exist_ok=True)
        (home / "refs").mkdir(exist_ok=True)
        (home / "refs/main").write_text(COMMIT)
        for file in allow_patterns:
            if (t5 / file).exists():
                shutil.copy(t5 / file, snapshot)
        return str(snapshot)

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(home.parent))
    monkeypatch.setattr(huggingface_hub, "snapshot_download", client := mock.Mock(wraps=serve))
    return client


def test_a_model_is_downloaded_once(hub, t5):
    (t5 / "pytorch_model.bin").touch()
    files = Checkpoint.find("hf:org/tiny").files
    assert (files.name, files.revision) == ("hf:org/tiny", COMMIT)
    assert not files.has("pytorch_model.bin")
    hub.reset_mock()
    assert log_probs_of("hf:org/tiny").equal(log_probs_of(f"hf:org/tiny@{COMMIT}"))
    log_probs_of(t5)
    hub.assert_not_called()


def test_a_cached_file_that_has_changed_is_not_tuned(hub):
    [path] = Checkpoint.find("hf:org/tiny").weight_files
    path.symlink_to(path.rename(path.with_name("0" * 64)))
    with pytest.raises(InputError, match=r"is damaged\. To download it again, delete"):
        train(PAIRS[:2], parent="hf:org/tiny")


def test_another_architecture_is_refused_before_its_weights_come(hub, t5):
    change_config(t5, model_type="bert")
    with pytest.raises(InputError, match="'bert'"):
        Checkpoint.find("hf:org/tiny")
    assert hub.call_count == 1


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (errors.RepositoryNotFoundError("", response=mock.MagicMock()), "has no model hf:org/tiny"),
        (errors.RevisionNotFoundError("", response=mock.MagicMock()), "no such revision"),
        (errors.GatedRepoError("", response=mock.MagicMock()), "accept its terms"),
        (errors.OfflineModeIsEnabled(), "HF_HUB_OFFLINE"),
        (ConnectionError("no route"), r"could not be downloaded \(no route\)"),
    ],
)
def test_a_download_that_fails(hub, error, message):
    hub.side_effect = error
    with pytest.raises(CliError, match=message):
        Checkpoint.find("hf:org/tiny")


@pytest.mark.parametrize("name", ["hf:", "hf:a/b/c", "hf:a/b@../../x", "hf:a b"])
def test_a_name_that_is_none(hub, name):
    with pytest.raises(InputError, match="Write hf:ORG/NAME"):
        Checkpoint.find(name)


def filled(pieces, source, output):
    return pieces.join(pieces.fill_unknowns(pieces.encode(output), pieces.split(source)))


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("José Martínez", "Martínez, José"),
        ("from Łódź to Århus", "nach Århus von Łódź"),
        ("{a} < b", "b > {a}"),
        ("one 😀 two 👨‍👩‍👧 three", "two 👨‍👩‍👧 three one 😀"),
        ("a 😀 b 🐈 c", "x 😀 y 🐈 z"),
        ("10² and ½ ▁", "10² and ½ ▁"),
    ],
)
def test_what_the_vocabulary_lacks_comes_through(pieces, source, output):
    assert UNKNOWN in pieces.encode(output)
    assert filled(pieces, source, output) == output


@given(st.lists(st.text("abM.íŁź{<😀²李\x01", min_size=1), min_size=1).map(" ".join))
def test_a_copy_is_exact(pieces, text):
    assert filled(pieces, text, text) == text


def test_a_trace_spells_each_unknown_as_the_output_does(t5, pieces, monkeypatch):
    written, real = [*pieces.encode("😀b {a"), END], TextbookStepper.log_probs

    def forced(stepper, prefixes):
        log_probs = real(stepper, prefixes).clone()
        log_probs[0, written[prefixes.size(1) - 1]] = 0
        return log_probs

    monkeypatch.setattr(TextbookStepper, "log_probs", forced)
    trace = trace_decoding(load("t5").translator, "{a 😀b", Search(), "")
    chosen = [step.chosen for step in trace.steps]
    assert pieces.join(chosen[:-1]) == trace.output == "😀b {a"
    assert [step.candidates[0].token for step in trace.steps] == chosen
    assert trace.steps[-1].input == ["<s>", *chosen[:-1]]


def tuned(pieces, *pairs):
    return PretrainedPreprocessor(pieces, pieces).tuned_on([Row((a,), b) for a, b in pairs])


def as_written(preprocessor, source, output):
    """What comes out if the model writes `output`, and the reasons to doubt it."""
    line = preprocessor.encode_line(source, "")
    ids = preprocessor.encode_target(output, line.sources[0], "")
    text = preprocessor.decode(ids, line.sources[0])
    return text, preprocessor.lost_text(line, text)


def test_what_does_not_come_through_is_marked(pieces):
    untuned = PretrainedPreprocessor(pieces, pieces)
    assert as_written(untuned, "a 😀 {b}", "{b} 😀") == ("{b} 😀", [])
    assert "lacks 'í', '😀'," in as_written(untuned, "Díaz 😀 a{", "Daz a{")[1][0]
    assert "lacks 'Š'," in as_written(tuned(pieces, ("a", "b")), "Šimon Li", "S. Li")[1][0]
    assert not untuned.can_write(UNKNOWN, untuned.encode_source("Diaz", ""))


def test_a_tuned_model_reads_plain_letters_and_accents_return(pieces):
    keeps, drops = tuned(pieces, ("Li Díaz", "Díaz")), tuned(pieces, ("Li Díaz", "diaz"))
    assert keeps.encode_source("Łódź", "").ids == pieces.encode("Lodz")
    assert as_written(keeps, "Martínez in Łódź", "LODZ: Martinezs") == ("ŁÓDŹ: Martínezs", [])
    assert as_written(drops, "Martínez", "martinez") == ("martinez", [])


def test_a_word_without_accents_stays_so_beside_its_twin(pieces):
    keeps = tuned(pieces, ("Li Díaz", "Díaz"))
    doubt = ["the model reads 'Lodz' and 'Łódź' alike"]
    assert as_written(keeps, "Lodz is not Łódź.", "Lodz is no Lodz") == ("Lodz is no Łódź", doubt)
    assert as_written(keeps, "Martí and Martin", "Martin, Marti") == ("Martin, Martí", [])


def test_an_initial_that_lost_its_accent_is_marked_though_training_had_it(pieces):
    keeps = tuned(pieces, ("Šimon Díaz", "Díaz"))
    keeps = replace(keeps, has_sentences=False, profiles=[learn_profile(["Šimon Díaz"])])
    assert "lacks 'Š'," in as_written(keeps, "Šimon Li", "S. Li")[1][0]
    assert as_written(keeps, "Šimon Li", "Li") == ("Li", [])


def test_a_plain_output_that_lost_a_character_is_reported(cli, t5, monkeypatch):
    monkeypatch.setattr(PretrainedPreprocessor, "decode", lambda *_: "a")
    result = cli(
        "decode", "t5", "--format", "plain", "--max-length", 1, stdin="a 😀\n".encode() * 5
    )
    assert "for 'a 😀': the model's vocabulary lacks '😀'" in result.err
    assert "2 more outputs to check" in result.err and result.out == "a\n" * 5


def test_characters_that_targets_write_get_tokens(saved, pieces):
    pairs = [("Martínez", "{Martínez}"), ("nino", "niño"), ("Díaz", "DÍAZ")] * 3
    added = tuned(pieces, *pairs, ("a", "€"), *[("жx", "x")] * 10).source.tokens[len(pieces) :]
    assert added == sorted("{}ñж")
    wider = stored_tokenizer(pieces.with_tokens(added).stored())
    assert wider.lacking("{ñí😀}") == ["í😀"] and wider.decode(wider.encode("{niño}")) == "{niño}"
    checkpoint = Checkpoint.find(str(saved["t5"][0]))
    table = pretrained_model(checkpoint, None, wider).generator.projection.weight
    assert table[: len(pieces)].equal(pretrained_model(checkpoint).generator.projection.weight)
    assert len(table[[UNKNOWN, *range(len(pieces), len(wider))]].unique(dim=0)) == 5


@pytest.mark.parametrize("family", FAMILIES)
def test_adapters(saved, family):
    checkpoint = Checkpoint.find(str(saved[family][0]))
    base, inputs = pretrained_model(checkpoint).eval(), batch_for(checkpoint).inputs
    before = base(*inputs)
    model, other = with_adapters(base, 2), with_adapters(base, 2)
    assert model(*inputs).equal(before)
    learning = [parameter for parameter in model.parameters() if parameter.requires_grad]
    assert set(model.parameters()) & set(other.parameters()) == set(base.parameters())

    for parameter in learning:
        parameter.data.normal_(std=0.1, generator=torch.Generator().manual_seed(0))
    adapted = model(*inputs)
    assert not adapted.allclose(before, atol=0.01) and other(*inputs).equal(before)
    plain_gradients = torch.autograd.grad(adapted[..., 5].mean(), learning)
    optimize(model)
    gradients = torch.autograd.grad(model(*inputs)[..., 5].mean(), learning)
    torch.testing.assert_close(gradients, plain_gradients, atol=1e-5, rtol=1e-3)
    assert base(*inputs).equal(before)


@pytest.mark.parametrize("family", FAMILIES)
def test_greedy_outputs_are_those_of_generate(saved, family):
    folder, reference = saved[family]
    translator, checkpoint = load(folder, "cpu").translator, Checkpoint.find(str(folder))
    rows, search = checkpoint.sides[0].rows, Search(max_length=8)
    source = translator.preprocessor.encode_source(PAIRS[3][0], "")
    [[found]] = translator.backend.search(translator.requests([source], search), search)
    ids = torch.tensor([[rows[n] for n in [*source.ids, END]]])
    never = {"suppress_tokens": [rows[PAD]], "forced_eos_token_id": None}
    [expected] = reference.generate(ids, max_new_tokens=8, **never).tolist()
    assert [rows[n] for n in found.ids] == expected[1 : len(found.ids) + 1] != []


TUNE = ["train", "pairs.tsv", "--from", "t5", *JSON]
BRIEFLY = sets("train.steps=6", "train.folds=1", "train.eval_examples=3", "task.prefix='say: '")


@pytest.fixture
def _pairs(monkeypatch):
    """A random model never stops writing, so its outputs are kept short."""
    write_tsv("pairs.tsv", [(source, f"{{{target}}}") for source, target in PAIRS[:8]])
    monkeypatch.setattr(Lengths, "output_limit", lambda *_: 5)


def test_every_command_takes_a_pretrained_model(cli, refused, t5, _pairs):
    Path("one.txt").write_text("one\n")
    files, prefix = ["--source", "one.txt", "--reference", "one.txt"], sets("task.prefix=a: ")
    decoded = cli("decode", "t5", "a: one", *JSON).json
    assert cli("decode", "t5", "one", *prefix, *JSON).json["logprob"] == decoded["logprob"]
    rounded = cli("decode", "t5", "a: one", "--bf16", *JSON).json["logprob"]
    assert decoded["logprob"] != rounded == pytest.approx(decoded["logprob"], rel=0.05)
    assert cli("evaluate", "t5", *sets("task.valid=pairs.tsv"), *JSON).json["examples"] == 8
    assert cli("score", "t5", *files, *JSON).json["logprob"] < 0
    assert len(cli("inspect-attention", "t5", "one", *JSON).json["cross"]) == 2
    worked = cli("inspect-attention", "t5", "one", "--worked", "--kind", "decoder", *JSON)
    assert worked.json["worked"]["follows_formula"] and worked.json["worked"]["bias"]
    assert len(cli("explain", "t5", "one", *JSON).json["heads"]) == 12
    assert "buckets positions" in cli("inspect-model", "t5", "--positions").out
    cli("inspect-masks", "t5", "--verify")
    cli("report", "t5", "one")
    page = Path("report.html").read_text("utf-8")
    assert "It is a pretrained model" in page and str(Path.cwd()) not in page
    assert cli("decode", "t5", "a: one", "--untrained", *JSON).json != decoded
    assert "comes without examples" in refused("evaluate", "t5")
    assert "cannot change model.heads" in refused("decode", "t5", "a", *sets("model.heads=1"))


def test_a_tuned_run_holds_only_adapters(cli, refused, t5, _pairs):
    cli(*TUNE, *BRIEFLY)
    assert {name.rpartition(".")[2] for name in load_file("runs/pairs/model.safetensors")} == {
        "down",
        "up",
    }
    first, last = metrics_of("runs/pairs")
    assert last["loss"] < first["loss"]
    parent = record_of("runs/pairs")["parent"]
    assert parent["weights_digest"] == sha256((t5 / "model.safetensors").read_bytes()).hexdigest()
    assert cli("decode", "pairs.tsv", "Díaz", *JSON).json["read"] == ["say: Diaz"]

    with stopped_after(3):  # the stored config names the parent
        cli("train", "runs/pairs/config.yaml", "--out", "again", status=130)
    cli("train", "--resume", "again")
    assert largest_difference("runs/pairs", "again") == 0

    with stopped_after(1):  # killed before its first checkpoint, it draws the same adapters again
        cli("train", "runs/pairs/config.yaml", "--out", "killed", status=130)
    Path("killed/checkpoint.safetensors").unlink()
    cli("train", "--resume", "killed")
    assert largest_difference("runs/pairs", "killed") == 0

    cli("train", "pairs.tsv", "--from", "again", "--out", "child", *BRIEFLY[:-2])
    assert metrics_of("child")[0]["loss"] == pytest.approx(last["loss"])
    groups = cli("compare", "t5", "child", "--split", "valid", *JSON).lines
    assert [group["folders"] for group in groups] == [["t5"], ["child"]]

    sweep = ["sweep", "pairs.tsv", "--from", "t5", "--grid", "train.lora_rank=0,2", "--seeds", "1"]
    assert cli(*sweep, "--list").out.count("--from t5") == 2

    content = (t5 / "model.safetensors").read_bytes()
    (t5 / "model.safetensors").unlink()
    (t5 / "model.safetensors").write_bytes(content[:-4] + bytes(4))
    for command in [("decode", "child", "one"), ("train", "--resume", "again")]:
        assert "adapters for other weights" in refused(*command)


@pytest.mark.filterwarnings("ignore:This model has learned nothing")
def test_members_share_the_frozen_weights(t5, _pairs):
    model = train(PAIRS[:8], {"train.steps": 2, "train.threads": 1}, parent="t5", device="cpu")
    model.save("saved")
    assert [row["step"] for row in metrics_of("saved")] == [2]  # no fold is scored untuned
    for translator in (model.translator, load("saved").translator):
        first, *others = [set(member.parameters()) for member in translator.backend.models("")]
        frozen = {parameter for parameter in first if not parameter.requires_grad}
        assert frozen and [member & first for member in others] == [frozen] * 3
    assert model.decode(["one"])[0].confidence is not None


def test_a_run_that_tunes_every_weight_stands_alone(cli, t5, _pairs):
    cli(*TUNE, *BRIEFLY, "--out", "adapted")
    cli(*TUNE, *BRIEFLY, *sets("train.lora_rank=0"))
    first, last = metrics_of("runs/pairs")
    assert last["loss"] < first["loss"] == pytest.approx(metrics_of("adapted")[0]["loss"])
    shutil.rmtree(t5)
    cli("decode", "runs/pairs", "one")


@pytest.mark.parametrize("family", FAMILIES)
def test_an_export_stands_alone(cli, saved, family, _pairs, monkeypatch):
    monkeypatch.setattr(exporter, "SAMPLES", 4)
    shutil.copytree(saved[family][0], "t5")
    cli(*TUNE, *BRIEFLY)
    expected = [cli("decode", model, "one {", *JSON).json for model in ("runs/pairs", "t5")]
    cli("export", "runs/pairs", "--to", "tuned")
    cli("export", "t5", "--to", "untuned")
    shutil.rmtree("t5")
    for folder, line in zip(["tuned", "untuned"], expected, strict=True):
        assert cli("decode", folder, "one {", *JSON).json == nearly(line, 1e-3)
        assert str(Path.cwd()) not in Path(folder, "export.json").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (sets("task.prefix=a"), "task.prefix is only for tuning a pretrained model"),
        (sets("train.lora_rank=2"), "train.lora_rank is only for tuning a pretrained model"),
        (sets("from=t5", "task.tokenizer=char"), "only for a model that learns its tokens"),
        (sets("from=t5", "model.heads=4"), "the parent has 2"),
    ],
)
def test_settings_that_do_not_go_with_the_parent(refused, t5, _pairs, options, message):
    assert message in refused("train", "pairs.tsv", *options)


def test_a_model_to_try_comes_after_our_own(t5, cli):
    write_tsv("pairs.tsv", PAIRS[:8])
    *own, last = cli("train", "pairs.tsv", "--try", t5, "--dry-run", *JSON).json["candidates"]
    assert own == cli("train", "pairs.tsv", "--dry-run", *JSON).json["candidates"]
    assert last == str(t5.resolve())


def test_a_pretrained_candidate_is_kept_only_if_it_wins(t5, cli):
    write_tsv("pairs.tsv", PAIRS[:8])
    options = sets("train.steps=2", "train.candidates=plain", "task.prefix=a", "train.threads=1")
    for winner in ("plain", str(t5.resolve())):

        def merit(marks, winner=winner):
            is_plain = len(marks[0].logprobs[0]) == len(PAIRS[0][1]) + 1  # it writes characters
            return is_plain == (winner == "plain")

        with mock.patch.multiple(choosing, merit=merit, is_clearly_behind=lambda *_: False):
            arguments = [*options, *sets("task.tokenizer=char"), "--try", t5, "--out", "run"]
            summary = cli("train", "pairs.tsv", *arguments, *JSON).json
        assert [each["name"] for each in summary["candidates"] if each["kept"]] == [winner]
        assert bool(record_of("run")["parent"]) == (winner != "plain")
        assert "already finished" in cli("train", "pairs.tsv", *arguments).err
        assert load("run").decode([PAIRS[0][0]])[0].logprob < 0
        shutil.rmtree("run")
