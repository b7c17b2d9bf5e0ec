"""An edit to a copy of `model/` reaches training, validation, decoding and inspection."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import JSON, PROGRAM, PYTHON, QUICK, edited_source, record_of, sets

from transformer_cli.provenance.digests import code_digest

NO_SCALE = ("attention.py", " / math.sqrt(d_k)", "")
# Each edit, and the tricks that it costs.
EDITS = {
    "no scaling": ([NO_SCALE], ["fused attention"]),
    "no causal mask": ([("masks.py", ".tril(start)", "")], ["the decoding cache"]),
    "another activation": ([("layers.py", "torch.relu", "torch.tanh")], []),
    "a temperature": (
        [("generator.py", "logits.log_softmax", "(logits / 2).log_softmax")],
        ["the chunked loss"],
    ),
    "a changed residual": ([("layers.py", "return x + self", "return 0.5 * x + self")], []),
    "a long window that counts rows": (
        [("masks.py", ".tril(start)", ".tril(start).triu(-70)")],
        ["the decoding cache"],
    ),
    "a changed forward": (
        [("transformer.py", "= self.encode(src, src_mask)", "= -self.encode(src, src_mask)")],
        ["the decoding cache", "the chunked loss"],
    ),
}

# Runs with the edited source. `plain` is built from model/ alone, and given the trained weights.
CHECK = """
import json, sys, torch
from torch.nn import functional
from transformer_cli import load
from transformer_cli.config.recipe import read_recipe
from transformer_cli.data.batches import make_batch
from transformer_cli.model.building import build_model
from transformer_cli.model.vocabulary import Vocabulary
from transformer_cli.system.stopping import Stop
from transformer_cli.training import trainer as stepping
from transformer_cli.training.distributed import Ranks
from transformer_cli.training.progress import Observer
from transformer_cli.runs.planning import plan_new
from transformer_cli.runs.training import train_run
from transformer_cli.training.workers import Workers
from transformer_cli.training.trainer import Trainer

def plain_copy(model):
    plain = build_model(model.config, Vocabulary(14, 14, True), 0)
    plain.load_state_dict(model.state_dict())
    return plain.eval()

@torch.no_grad()
def mean_loss(model, pairs):
    batch = make_batch(pairs, torch.device("cpu"))
    log_probs = plain_copy(model)(*batch.inputs).flatten(0, 1)
    return functional.cross_entropy(log_probs, batch.labels.flatten(), ignore_index=0).item()

@torch.no_grad()
def textbook(model, text, limit):
    source, output, total = torch.tensor([[int(t) + 4 for t in text.split()] + [2]]), [1], 0
    while len(output) <= limit and output[-1] != 2:
        log_probs = model(source, torch.tensor([output]), source[:, None] > 0)[0, -1]
        output.append(int(log_probs[2:].argmax()) + 2)
        total += log_probs[output[-1]].item()
    return total

stepping.LARGE_VOCABULARY = 0  # so that the chunked loss is wanted
gaps, BOTH = [], (True, False)
for longest in (6, 90):
    options = [*sys.argv[1:], f"task.max_length={longest}", "model.quiet_start=false"]
    plan = plan_new(read_recipe("reverse", options), None)
    trainer = Trainer(plan.data, Ranks("cpu"))
    for step in (1, 2):
        expected = mean_loss(trainer.model, plan.data.batches(0)(step))
        total, tokens = trainer.step(step)
        gaps.append(total.item() / tokens - expected)
    run = train_run(plan, "cpu", Observer(), Stop(), Workers(0)).run
    translator = load(run.path, "cpu")
    validated = run.record.result.scores.loss
    gaps.append(validated - mean_loss(translator.model, plan.data.encoded(plan.data.validation)))
    translator.model.generator.projection.bias.data[2] -= 20 * (longest > 6)  # for long outputs
    texts = [example.source for example in plan.data.validation[:2]]
    cached, uncached = (translator.decode(texts, max_length=longest, cache=c) for c in BOTH)
    for text, one, other in zip(texts, cached, uncached):
        expected = textbook(plain_copy(translator.model), text, longest)
        gaps += [one.logprob - expected, other.logprob - expected]
    beams = [translator.decode(texts, max_length=6, beam=3, cache=c) for c in BOTH]
    gaps += [one.logprob - other.logprob for one, other in zip(*beams)]
    assert translator.attention("1 2").output == translator.decode(["1 2"])[0].output
    explained, [scored] = translator.explain("1 2", "2 1"), translator.score(["1 2"], ["2 1"])
    gaps.append(explained.logprob - scored.logprob)
print(json.dumps([max(map(abs, gaps)), trainer.lost_tricks]))
"""


def edited(folder, edits):
    return edited_source(folder, *((f"transformer_cli/model/{f}", *rest) for f, *rest in edits))


def run_edited(environment, *arguments):
    return subprocess.run([*PROGRAM, *arguments], env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("name", EDITS)
def test_the_edited_model_is_the_one_that_runs(name):
    edits, costs = EDITS[name]
    command = [PYTHON, "-c", CHECK, *QUICK, "train.steps=3", "train.eval_examples=4"]
    command += ["model.decoder_layers=2"]  # with one, the cache holds even without causality
    output = subprocess.check_output(command, env=edited("source", edits))
    largest_gap, lost_tricks = json.loads(output)
    assert largest_gap < 1e-4
    assert lost_tricks == costs


def test_runs_of_edited_code_are_kept_apart(cli, refused):
    environment, train = edited("source", [NO_SCALE]), ["train", *sets(*QUICK), *JSON]
    lines = run_edited(environment, *train).stderr.splitlines()
    assert sum("without fused attention" in line for line in lines) == 1
    assert list(record_of("runs/copy")["model_edits"]) == ["attention.py"]
    assert "runs/copy: it was trained with other model code (edited attention.py" in refused(
        "decode", "copy", "1"
    )
    assert "other model code" in cli("decode", "runs/copy", "1").err
    assert "other model code" in refused("train", "--resume", "runs/copy", *sets("train.steps=20"))
    cli(*train)
    groups = [group["settings"]["model_code"] for group in cli("compare", "runs", *JSON).lines]
    assert groups[0].startswith("edited attention.py") and groups[1] == "stock"
    assert "other model code" in refused("compare", "runs", "--split", "valid")
    assert "Using runs/copy:" in run_edited(environment, "decode", "copy", "1").stderr


def test_an_edit_may_add_a_name():
    environment = edited("source", [("positions.py", '"none": Positions', '"mine": Rotary')])
    train = ["train", "--dry-run", "--set"]
    assert run_edited(environment, *train, "model.positions=mine").returncode == 0
    assert "`positions` is 'none'" in run_edited(environment, *train, "model.positions=none").stderr


def test_comments_and_line_ends_are_no_edit():
    environment = edited(
        "source", [("masks.py", "import torch\n", "# mine\nimport torch  # too\n")]
    )
    path = Path("source/transformer_cli/model/layers.py")
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    script = "from transformer_cli.provenance import edits; "
    script += "print(edits.edited_files(), 'source' in edits.__file__)"
    assert subprocess.check_output([sys.executable, "-c", script], env=environment) == b"{} True\n"


@pytest.mark.parametrize("code", ['x = "a # {}"', 'x = """\n{}\n"""', "f('# ', {})"])
def test_an_edit_inside_a_string_is_an_edit(code):
    assert code_digest(code.format(1)) != code_digest(code.format(2))
