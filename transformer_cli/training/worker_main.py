"""The program that a worker runs. workers.py starts it."""

import json
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path

from transformer_cli.errors import CliError
from transformer_cli.runs.claiming import Busy
from transformer_cli.runs.folder import Run
from transformer_cli.runs.members import members_of
from transformer_cli.system.memory import collect_garbage_rarely
from transformer_cli.system.stopping import Stop, stop_on_signals


def main() -> None:
    collect_garbage_rarely()  # before torch is imported
    from transformer_cli.training.distributed import Ranks
    from transformer_cli.training.ensemble import MemberTraining
    from transformer_cli.training.hardware import set_up_hardware

    briefing = json.loads(sys.stdin.readline())
    with stop_on_signals() as stop, suppress(CliError):
        threading.Thread(target=_stop_at_end_of_input, args=[stop], daemon=True).start()
        run, ranks = Run.open_to_train(Path(briefing["folder"])), Ranks(briefing["device"])
        data = run.restore_data()
        training = MemberTraining(data, ranks, set_up_hardware(data, ranks).precision, stop)
        for member in members_of(run)[:0:-1]:  # the main process begins at the other end
            with suppress(Busy):
                training.finish(member)


def _stop_at_end_of_input(stop: Stop) -> None:
    sys.stdin.read()
    stop.signal = signal.SIGTERM


if __name__ == "__main__":
    main()
