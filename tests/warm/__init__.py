"""A `python`, `snakemake` and `crossground` that start at once, for the tests' many commands.

The demo and the wheel's dry run use the real Python, as does every test of what a command imports.
"""

import os
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from crossground.runtime.process import THREAD_VARIABLES

VARIABLE = "CROSSGROUND_TEST_PROGRAMS"


def programs():
    """Returns the folder of the three programs."""
    return Path(os.environ.get(VARIABLE, Path(sys.executable).parent))


@contextmanager
def serving():
    """Meanwhile `programs` gives the quick ones, in this process and in those that it starts."""
    here = Path(__file__).parent
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        for name in ("python", "snakemake", "crossground"):
            program = Path(folder, name)
            program.write_text(f"#!{sys.executable} -IS\n{(here / 'client.py').read_text()}")
            program.chmod(0o700)
        listener.bind(f"{folder}/socket")
        listener.listen()
        server = subprocess.Popen(
            [sys.executable, "-P", here / "server.py", str(listener.fileno())],
            pass_fds=[listener.fileno()],
            env=os.environ | dict.fromkeys(THREAD_VARIABLES, "1") | {"PYTHONUNBUFFERED": "1"},
        )
        listener.close()  # if the server dies, a client is refused and does not wait
        os.environ[VARIABLE] = folder
        try:
            yield
        finally:
            server.kill()
            server.wait()
