"""Pretrained models: do they agree with `transformers`, and what does tuning gain?

python benchmarks/pretrained.py parity google-t5/t5-small     # needs transformers
python benchmarks/pretrained.py bleu test2016 1000            # T5-small, tuned on so many pairs
python benchmarks/pretrained.py bleu val 0 bf16               # untuned, and decoded in bf16

All need `transformer-cli fetch multi30k`.
"""

import resource
import sys
import time
from pathlib import Path

import sacrebleu
import torch
from workers.t5_task import MODEL, PREFIX, lines, training_pairs

from transformer_cli import load, train
from transformer_cli.api.model import Model
from transformer_cli.data.batches import make_batch
from transformer_cli.decoding.options import Search
from transformer_cli.pretrained.checkpoint import Checkpoint
from transformer_cli.text.pairs import Pair
from transformer_cli.text.tokenizers import END, START

SENTENCES = 200
BATCH = 25


@torch.inference_mode()
def parity(name: str) -> None:
    """Each side has its own tokenizer. Every token's log-probability is compared, at every step."""
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    ours, theirs = load(f"hf:{name}", "cpu").translator, AutoModelForSeq2SeqLM.from_pretrained(name)
    tokenizer = AutoTokenizer.from_pretrained(name)
    rows = torch.tensor(Checkpoint.find(f"hf:{name}").sides[0].rows)
    texts = sorted((PREFIX + text for text in lines("val", "en")[:SENTENCES]), key=len)
    gap, same = 0.0, 0
    for start in range(0, SENTENCES, BATCH):
        batch, search = texts[start : start + BATCH], Search(max_length=80)
        sources = [ours.preprocessor.encode_source(text, "") for text in batch]
        outputs = [
            found[0] for found in ours.backend.search(ours.requests(sources, search), search)
        ]
        encoded = tokenizer(batch, padding=True, return_tensors="pt")
        expected = theirs.generate(**encoded, max_new_tokens=search.max_length, num_beams=1)
        for output, ids in zip(outputs, expected.tolist(), strict=True):
            written = rows[[START, *output.ids, *[END] * output.finished]].tolist()
            same += written == ids[: len(written)]

        forced = make_batch(
            [Pair(s.ids, o.ids) for s, o in zip(sources, outputs, strict=True)], ours.device
        )
        logits = theirs(**encoded, decoder_input_ids=rows[forced.target]).logits
        reference = forced.at_labels(logits.log_softmax(dim=-1))[:, rows[START:]]
        log_probs = forced.at_labels(ours.model(*forced.inputs))[:, START:]
        gap = max(gap, (log_probs - reference).abs().max().item())
    print(f"{name}: {same} of {SENTENCES} greedy outputs are the same; largest gap {gap:.1e}")


def tuned(count: int) -> Model:
    """With no setting but the prefix. A run that is already there is only loaded."""
    folder = Path("runs", f"bench-t5-{count}")
    if not folder.exists():
        train(training_pairs(count), {"task.prefix": PREFIX}, parent=f"hf:{MODEL}", out=folder)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6  # Linux counts in kB
        size = sum(path.stat().st_size for path in folder.rglob("*")) / 1e6
        print(f"{time.process_time():.0f} s of CPU, a peak of {peak:.2f} GB, {size:.0f} MB on disk")
    return load(folder)


def bleu(split: str, count: str, precision: str = "fp32") -> None:
    model, prefix = (tuned(int(count)), "") if int(count) else (load(f"hf:{MODEL}"), PREFIX)
    sources = [prefix + text for text in lines(split, "en")]
    outputs = [result.output for result in model.decode(sources, beam=5, bf16=precision == "bf16")]
    score = sacrebleu.corpus_bleu(outputs, [lines(split, "de")]).score
    print(f"{int(count):,} pairs: BLEU {score:.2f} on {split}")


if __name__ == "__main__":
    {"parity": parity, "bleu": bleu}[sys.argv[1]](*sys.argv[2:])
