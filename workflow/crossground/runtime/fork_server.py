"""A process that imports libraries once, and forks to run each Python script. For Linux.

Every script still has a process of its own, so it can neither change nor stop another. The server
only ever imports: it has one thread for numerical work and sees no GPU, which makes forking safe.
It listens on no address, and ends, with its scripts, when its client does.
"""

import ast
import ctypes
import gc
import json
import multiprocessing
import os
import resource
import runpy
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import IO, NamedTuple

from crossground.runtime.process import THREAD_VARIABLES

PR_SET_PDEATHSIG = 1
BLOCKS_IN_MIB = 2048


class Outcome(NamedTuple):
    """How a script ended.

    `status` is negative if a signal ended the script. One that exits early has no `cost`.
    """

    status: int
    cost: dict[str, float]


class ForkServer:
    """Runs scripts through the server, which it starts at first need. Threads may share it."""

    _control: socket.socket

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def run(self, script: str, variables: Mapping[str, str]) -> Outcome:
        """Runs a script in a process of its own, and waits for it.

        Raises `ChildProcessError` if the server dies meanwhile. The next run starts another.
        """
        channel, servers_end = multiprocessing.Pipe()
        try:
            with channel:
                with self._lock, servers_end:
                    if self._process is None or self._process.poll() is not None:
                        self._start()
                    socket.send_fds(self._control, [b"."], [servers_end.fileno()])
                channel.send((script, dict(variables)))
                return Outcome(*channel.recv())
        except (EOFError, ConnectionError):
            self._await_end()
            raise ChildProcessError("the process that starts the jobs was stopped") from None

    def stop(self) -> None:
        """Stops the server, and waits for it.

        Waiting for the server adds its processor time, and its scripts', to this process's.
        """
        with self._lock:
            if self._process:
                self._control.close()
                self._process.wait()

    def _start(self) -> None:
        if self._process:
            self._control.close()
        self._control, servers_end = socket.socketpair()
        limits = dict.fromkeys(THREAD_VARIABLES, "1") | {"CUDA_VISIBLE_DEVICES": ""}
        with servers_end:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(servers_end.fileno())],
                pass_fds=[servers_end.fileno()],
                env=os.environ | limits,
            )

    def _await_end(self) -> None:
        """Waits for a dying server to end.

        A dying server closes its channels a moment before it can be seen to be dead.
        """
        with self._lock, suppress(subprocess.TimeoutExpired):
            assert self._process
            self._process.wait(1)


class _Running(NamedTuple):
    process: BaseProcess
    channel: Connection
    notes: IO[str]


class _Server:
    def __init__(self, control: socket.socket) -> None:
        self.control = control
        self.running: dict[int, _Running] = {}
        self.wanted: list[str] = []  # what scripts went on to import as they ran
        self.tried: set[str] = set()

    def serve(self) -> None:
        while True:
            ready = wait([self.control, *self.running])
            for sentinel in self.running.keys() & ready:
                self._finish(self.running.pop(sentinel))
            if self.control in ready:
                _, handles, *_ = socket.recv_fds(self.control, 1, 1)
                if not handles:
                    return
                self._start(Connection(handles[0]))

    def _start(self, channel: Connection) -> None:
        script, variables = channel.recv()
        self._import([*_top_imports(script), *self.wanted])
        self.wanted.clear()
        notes = tempfile.TemporaryFile("w+", encoding="utf-8")  # noqa: SIM115
        process = multiprocessing.get_context("fork").Process(
            target=self._run, args=(script, variables, channel, notes)
        )
        process.start()
        self.running[process.sentinel] = _Running(process, channel, notes)

    def _finish(self, ended: _Running) -> None:
        with ended.channel, ended.notes, suppress(ConnectionError):
            ended.process.join()
            status = ended.process.exitcode
            ended.notes.seek(0)
            notes = {} if status else json.loads(ended.notes.read() or "{}")
            self.wanted += notes.get("imported", [])
            ended.channel.send((status, notes.get("cost", {})))

    def _import(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.tried:
                self.tried.add(name)
                with suppress(Exception):  # a script that needs it meets the error itself
                    import_module(name)
        gc.freeze()  # or a fork's collector would touch, and so copy, every page

    def _run(
        self, script: str, variables: dict[str, str], channel: Connection, notes: IO[str]
    ) -> None:
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        self.control.close()
        for other in self.running.values():
            other.channel.close()
        channel.close()
        os.environ.update(variables)
        tempfile.tempdir = None
        gc.enable()
        inherited = set(sys.modules)
        sys.argv = [script]
        start = time.monotonic()
        runpy.run_path(script, run_name="__main__")
        imported = [name for name in list(sys.modules) if name not in inherited]
        json.dump({"imported": imported, "cost": _cost(time.monotonic() - start)}, notes)
        notes.flush()


def _cost(seconds: float) -> dict[str, float]:
    """Returns what this process and its children used, by the kernel's count. Sizes are in MiB."""
    usages = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    return {
        "seconds": seconds,
        "processor_seconds": sum(usage.ru_utime + usage.ru_stime for usage in usages),
        "peak_memory": max(usage.ru_maxrss for usage in usages) / 1024,
        "read": sum(usage.ru_inblock for usage in usages) / BLOCKS_IN_MIB,
        "written": sum(usage.ru_oublock for usage in usages) / BLOCKS_IN_MIB,
    }


def _top_imports(script: str) -> Iterator[str]:
    with suppress(OSError, SyntaxError):
        for statement in ast.parse(Path(script).read_bytes()).body:
            if isinstance(statement, ast.Import):
                yield from (alias.name for alias in statement.names)
            elif isinstance(statement, ast.ImportFrom):
                yield str(statement.module)


if __name__ == "__main__":
    gc.disable()  # imports make many objects and little garbage
    try:
        _Server(socket.socket(fileno=int(sys.argv[1]))).serve()
    except KeyboardInterrupt:  # the scripts were interrupted too, and may tidy up
        for child in multiprocessing.active_children():
            child.join()
    except (EOFError, ConnectionError):  # the client died in the middle of a request
        pass
    os._exit(0)  # unloading the libraries would take a second
