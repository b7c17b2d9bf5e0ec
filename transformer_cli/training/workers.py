"""Further processes that train an ensemble's members, one for each spare core. It needs no torch.

A model this small keeps only one core busy. A worker (worker_main.py) gets a `Job` through one
pipe, and tells through another what an `Observer` would hear. If it is slow to start, fails or
freezes, the main process trains its members, and the result is the same.
"""

import pickle
import subprocess
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any, Self

from transformer_cli.config.schema import TrainConfig
from transformer_cli.errors import Interrupted
from transformer_cli.provenance import registry
from transformer_cli.system.machine import python_command, rank_and_count, usable_cores
from transformer_cli.system.stopping import Stop
from transformer_cli.training.progress import Checkpoint, Job, Observer

POLL_SECONDS = 0.02
LONGEST_SILENCE = 20.0  # seconds. A sound worker says every second that it is alive.
TIME_TO_SAVE = 5.0  # seconds, after a stop


def cores_for(train: TrainConfig) -> int:
    return usable_cores() if train.threads == "auto" else train.threads


class Worker:
    def __init__(self) -> None:
        """It imports torch while the main process does, and then asks for a job."""
        self.process = subprocess.Popen(
            python_command("transformer_cli.training.worker_main"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # a fault in a job shows when the main process takes it over
        )
        self.is_ready = False  # for a job, once it has imported torch
        self.job: Job | None = None
        self.silence = 0.0  # seconds


class Workers(Observer):
    """They also observe the main process's training: after each step, their news is passed on."""

    def __init__(self, count: int = 0) -> None:
        self.done: dict[int, Checkpoint] = {}  # by member
        self._started = [Worker() for _ in range(count)]
        self._working = [*self._started]
        # Threads only read the pipes. All else happens in the main one, and so needs no locks.
        self._news: SimpleQueue[tuple[Worker, str, Any]] = SimpleQueue()
        self._listeners: list[threading.Thread] = []

    @classmethod
    def for_training(cls, train: TrainConfig, device: object) -> Self:
        # A worker would lack the plug-ins. Under torchrun, no core is spare.
        can_help = not registry.PARTS and rank_and_count()[1] == 1 and "cuda" not in str(device)
        return cls(min(train.ensemble_size, cores_for(train)) - 1 if can_help else 0)

    @contextmanager
    def helping(
        self, queue: deque[Job], device: str, observer: Observer, stop: Stop
    ) -> Iterator[None]:
        """They stay for the next call, since starting takes longer than many a job."""
        self._queue, self._observer, self._stop = queue, observer, stop
        self._last_look, self.done = time.monotonic(), {}
        if device != "cpu":
            self.close()  # one process keeps a GPU busy, and each further one would take its memory
        if not self._listeners:
            self._start_listening()
        for worker in self._working:
            if worker.is_ready:
                self._give_next_job(worker)
        try:
            yield
        except Interrupted:
            self._let_them_save()
            raise

    def stepped(self, tokens: int, loss: float | None) -> None:
        self._pass_on_news()

    def job_for_this_process(self) -> Job | None:
        """None once every member is trained. Until then, a worker may yet give its job back."""
        while True:
            with suppress(IndexError):
                return self._queue.popleft()
            if not any(worker.job for worker in self._working) and self._news.empty():
                return None
            if self._stop.signal:
                raise Interrupted(self._stop.signal, "Stopped, and saved each member.")
            time.sleep(POLL_SECONDS)
            self._pass_on_news()

    def close(self) -> None:
        self._working = []
        for worker in self._started:
            worker.process.kill()
        for thread in self._listeners:
            thread.join()
        for worker in self._started:
            with suppress(OSError), worker.process:  # closes its pipes, and waits for it
                pass

    def _start_listening(self) -> None:
        for worker in self._working:
            listener = threading.Thread(target=self._listen, args=[worker], daemon=True)
            listener.start()
            self._listeners.append(listener)

    def _listen(self, worker: Worker) -> None:
        assert worker.process.stdout
        with suppress(EOFError, OSError, pickle.UnpicklingError):
            while True:
                event, arguments = pickle.load(worker.process.stdout)
                worker.silence = 0.0
                self._news.put((worker, event, arguments))
        self._news.put((worker, "ended", ()))

    def _pass_on_news(self) -> None:
        with suppress(Empty):
            while True:
                worker, event, arguments = self._news.get_nowait()
                if worker in self._working:
                    self._handle(worker, event, arguments)

        now = time.monotonic()
        # A long pause may have held us all, as Ctrl-Z does, so it counts as a short one.
        passed, self._last_look = min(now - self._last_look, 1.0), now
        for worker in [*self._working]:
            worker.silence += passed
            if worker.silence > LONGEST_SILENCE:
                self._give_up(worker, "does not answer")

    def _handle(self, worker: Worker, event: str, arguments: Any) -> None:
        if event == "done":
            member, last = arguments
            self.done[member] = last
        if event in ("ready", "done"):
            worker.is_ready = True
            self._give_next_job(worker)
        elif event == "ended":
            self._give_up(worker, f"ended with status {worker.process.wait()}")
        elif event != "alive":
            getattr(self._observer, event)(*arguments)

    def _give_next_job(self, worker: Worker) -> None:
        worker.job = self._queue.pop() if self._queue and not self._stop.signal else None
        if worker.job:
            # In a thread, since a frozen worker would never take all of it.
            threading.Thread(target=_send, args=[worker.job, worker.process], daemon=True).start()

    def _give_up(self, worker: Worker, fault: str) -> None:
        worker.process.kill()
        self._working.remove(worker)
        if worker.job:
            self._queue.append(worker.job)
        if not self._stop.signal:
            self._observer.note(f"A worker process {fault}, so training goes on with a core less.")

    def _let_them_save(self) -> None:
        for worker in self._working:
            worker.process.terminate()  # it then sends a checkpoint, and ends
        deadline = time.monotonic() + TIME_TO_SAVE
        while any(worker.job for worker in self._working) and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
            self._pass_on_news()


def _send(job: Job, process: subprocess.Popen[bytes]) -> None:
    assert process.stdin
    with suppress(OSError, ValueError):  # it has ended, which its listener reports
        pickle.dump(job, process.stdin)
        process.stdin.flush()
