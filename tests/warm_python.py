"""A stand-in for the program `python` that has already imported torch, which takes a second.

A server imports the libraries once. The stand-in is a small process that hands it its arguments,
folder, environment and streams. The server forks, and that child runs the program. The stand-in
passes signals on and ends as the child did, so a test can treat it as the process itself.
"""

import fcntl
import gc
import importlib
import json
import os
import runpy
import select
import signal
import socket
import sys
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path

PRELOADED = ["transformer_cli.cli.app", "torch", "torch.distributed.run", "safetensors.torch"]
STOPS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]
LONGEST_REQUEST = 2**20
POLL_SECONDS = 0.01


def stand_in(folder):
    arguments = [word for word in sys.argv[1:3] if word not in ("-P", "-u")] + sys.argv[3:]
    if not can_be_forked(arguments):
        os.execv(sys.executable, [sys.executable, *sys.argv[1:]])
    signal.pthread_sigmask(signal.SIG_BLOCK, STOPS)  # until there is a child to pass them to
    server = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    server.connect(f"{folder}/socket")
    lifeline, _ = os.pipe()  # its other end closes when this process ends, even by SIGKILL
    request = [arguments, "-P" in sys.argv[1:3], str(Path.cwd()), dict(os.environ)]
    socket.send_fds(server, [json.dumps(request).encode()], [0, 1, 2, lifeline])
    child = int(server.recv(32))
    Path(folder, str(os.getpid())).write_text(str(child))  # for `pid_behind` in helpers.py

    def pass_on(number, _):
        with suppress(ProcessLookupError):
            os.kill(child, number)

    for number in STOPS:
        signal.signal(number, pass_on)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOPS)
    status = int(server.recv(32))
    if status < 0:  # a signal ended it
        if -status in STOPS:
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    os._exit(status)


def can_be_forked(arguments):
    """Whatever a fork would not show faithfully gets a true start."""
    descriptors = {path.name for path in Path("/proc/self/fd").iterdir()}
    has_usual_streams = descriptors == {"0", "1", "2", "3"}  # 3 is that of this listing
    has_one_thread = os.environ.get("OMP_NUM_THREADS") == "1"  # torch reads that as it loads
    return arguments[:1] in (["-m"], ["-c"]) and has_usual_streams and has_one_thread


def serve(listener):
    """It returns only in a child, and ends when its standard input does."""
    if sys.stdin in select.select([listener, sys.stdin], [], [])[0]:
        sys.exit()  # no test started a process, so nothing was imported
    gc.disable()
    for name in PRELOADED:
        importlib.import_module(name)
    gc.freeze()
    gc.enable()

    children = {}  # the connection to each one's stand-in, by its process id
    while True:
        patience = POLL_SECONDS if children else None
        ready, _, _ = select.select([sys.stdin, listener], [], [], patience)
        if sys.stdin in ready:
            os._exit(0)
        while children and (ended := os.waitpid(-1, os.WNOHANG))[0]:
            tell(children.pop(ended[0]), os.waitstatus_to_exitcode(ended[1]))
        if not ready:
            continue
        connection, _ = listener.accept()
        request, descriptors, _, _ = socket.recv_fds(connection, LONGEST_REQUEST, 4)
        if not request:  # the stand-in was killed at once
            continue
        if not (child := os.fork()):
            return json.loads(request), descriptors
        for descriptor in descriptors:
            os.close(descriptor)
        children[child] = connection
        tell(connection, child)


def tell(connection, number):
    with suppress(OSError):  # the stand-in may have been killed
        connection.send(str(number).encode())


def die_with(lifeline):
    """Has the kernel send SIGKILL as soon as the pipe's other end is closed."""
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    if select.select([lifeline], [], [], 0)[0]:  # it already is
        signal.raise_signal(signal.SIGKILL)


def take_streams(descriptors):
    for number, (name, mode) in enumerate([("stdin", "r"), ("stdout", "w"), ("stderr", "w")]):
        os.dup2(descriptors[number], number)
        os.close(descriptors[number])
        stream = os.fdopen(number, mode, buffering=1 if name == "stderr" else -1, closefd=False)
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)


def forget_unless_found(package):
    """A child whose path leads to another copy, such as an edited one, must import that."""
    if PathFinder.find_spec(package).origin != sys.modules[package].__file__:
        for name in [name for name in sys.modules if name.partition(".")[0] == package]:
            del sys.modules[name]


def run_as_python(arguments, has_safe_path, working_folder, environment):
    os.chdir(working_folder)
    os.environ.clear()
    os.environ.update(environment)
    search_path = [] if has_safe_path else [working_folder]
    search_path += filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))
    sys.path[:0] = map(os.path.abspath, search_path)
    importlib.invalidate_caches()
    forget_unless_found("transformer_cli")
    option, program, *rest = arguments
    sys.argv = [option, *rest]
    if option == "-c":
        exec(compile(program, "<string>", "exec"), {"__name__": "__main__"})
    else:
        sys.modules.pop(program, None)  # as for torchrun, which was imported for what it imports
        runpy.run_module(program, run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    sys.executable = sys.argv[1]  # so that what a child starts is forked too
    request, (*streams, lifeline) = serve(socket.socket(fileno=int(sys.argv[2])))
    die_with(lifeline)
    take_streams(streams)
    run_as_python(*request)
