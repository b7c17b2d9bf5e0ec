"""The program that a worker runs. workers.py starts it, and is at the other end of its pipes."""

import os
import pickle
import sys
import threading
import time

from transformer_cli.system.machine import collect_garbage_rarely
from transformer_cli.system.stopping import stop_on_signals

HEARTBEAT_SECONDS = 1.0


def main() -> None:
    pipe, pipe_lock = os.fdopen(os.dup(1), "wb"), threading.Lock()
    os.dup2(2, 1)  # so that a `print` in an edited model cannot garble the messages

    def send(event: str, *arguments: object) -> None:
        """It fails if the main process is gone, and that ends this one."""
        message = pickle.dumps((event, arguments))
        with pipe_lock:
            pipe.write(message)
            pipe.flush()

    def show_life() -> None:
        while True:
            send("alive")
            time.sleep(HEARTBEAT_SECONDS)

    threading.Thread(target=show_life, daemon=True).start()
    collect_garbage_rarely()  # before torch is imported
    from transformer_cli.training.distributed import Ranks
    from transformer_cli.training.hardware import set_up_hardware
    from transformer_cli.training.loop import train_member
    from transformer_cli.training.progress import Relay

    send("ready")
    while True:
        # Only this thread reads stdin. On Windows, an import can hang while another one does.
        job, ranks = pickle.load(sys.stdin.buffer), Ranks("cpu")
        set_up_hardware(job.data, ranks)
        with stop_on_signals() as stop:
            last = train_member(job, ranks, Relay(send), stop)
        send("done", job.member, last)


if __name__ == "__main__":
    main()
