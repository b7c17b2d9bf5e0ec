"""An exported model beside its run and beside CTranslate2 called directly: `exported.py RUN`.

Every figure is a whole process, from a file of text to text. The contestants take turns.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

PROGRAM = [sys.executable, "-m", "transformer_cli"]
TEST_SET = Path("data/multi30k/tok/test2016.en")
DIRECT = """
import os, sys, ctranslate2, sentencepiece
folder, path, beam, batch = sys.argv[1:]
pieces = sentencepiece.SentencePieceProcessor(f"{folder}/source.spm")
engine = ctranslate2.Translator(folder, inter_threads=len(os.sched_getaffinity(0)), intra_threads=1)
sources = pieces.encode(open(path, encoding="utf-8").read().splitlines(), out_type=str)
options = {"beam_size": int(beam), "max_batch_size": int(batch), "max_decoding_length": 80}
for result in engine.translate_batch(sources, **options):
    print(pieces.decode(result.hypotheses[0]))
"""


def main() -> None:
    seconds, outputs = defaultdict(list), {}

    def measure(name: str, *command: object) -> None:
        began = time.perf_counter()
        outputs[name] = subprocess.check_output([*map(str, command)]).splitlines()
        seconds[name].append(time.perf_counter() - began)

    with tempfile.TemporaryDirectory() as scratch:
        run, folder, lines = sys.argv[1], Path(scratch, "model"), Path(scratch, "lines.txt")
        subprocess.run([*PROGRAM, "export", run, "--to", folder], check=True, stdout=sys.stderr)
        lines.write_bytes(TEST_SET.read_bytes() * 5)
        for _ in range(5):
            measure("import torch", sys.executable, "-c", "import torch")
            measure("one sentence", *PROGRAM, "decode", folder, "a dog runs in the park .")
        for beam, batches in [(1, (64, 160)), (5, (32, 64))]:
            options = ["--input", lines, "--beam", beam, "--format", "plain", "--device", "cpu"]
            measure(f"beam {beam}, export", *PROGRAM, "decode", folder, *options)
            for batch in batches:
                direct = [sys.executable, "-c", DIRECT, folder, lines, beam, batch]
                measure(f"beam {beam}, direct in batches of {batch}", *direct)
            measure(f"beam {beam}, run", *PROGRAM, "decode", run, *options)
    figures = {f"{name}, s": statistics.median(values) for name, values in seconds.items()}
    for beam in (1, 5):
        same = map(
            bytes.__eq__,
            outputs[f"beam {beam}, export"],
            outputs[f"beam {beam}, run"],
            strict=True,
        )
        figures[f"beam {beam}, share of outputs equal"] = statistics.mean(same)
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
