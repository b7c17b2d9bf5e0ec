"""Asking long work to stop, and obeying at a point where nothing is lost."""

import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager

POLL_SECONDS = 0.1


class Abandoned(BaseException):
    """Ends work that can be done again. Like KeyboardInterrupt, it passes `except Exception`."""


class Stop:
    signal = 0  # the number of the signal that asked, once one has

    def check(self) -> None:
        if self.signal:
            raise Abandoned


def interruptibly[Value](work: Callable[[], Value], stop: Stop | None = None) -> Value:
    """Makes a long library call in a thread, so that this one still hears signals and `stop`."""
    outcome: Future[Value] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    while not wait([outcome], POLL_SECONDS).done:
        if stop:
            stop.check()
    return outcome.result()


def stop_signals() -> list[int]:
    """A hang-up is one of them, unless the program was started to outlive it, as by nohup."""
    hang_up = getattr(signal, "SIGHUP", None)
    heeded = [hang_up] if hang_up and signal.getsignal(hang_up) != signal.SIG_IGN else []
    return [signal.SIGINT, signal.SIGTERM, *heeded]


@contextmanager
def stop_on_signals() -> Iterator[Stop]:
    """For the command line. A second Ctrl-C does not wait."""
    stop = Stop()

    def request(number: int, _: object) -> None:
        if stop.signal == number == signal.SIGINT:
            raise KeyboardInterrupt
        stop.signal = stop.signal or number

    previous = {number: signal.signal(number, request) for number in stop_signals()}
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
