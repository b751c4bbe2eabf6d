"""Runs the tests' commands in forks of one process that has imported the large libraries.

Those imports take longer than most commands' work. Nothing of crossground is imported here, so each
command finds the package as it would in a new process.
"""

import atexit
import fcntl
import gc
import importlib
import json
import os
import runpy
import signal
import socket
import sys
import tempfile
import threading
import traceback
from contextlib import suppress

LIBRARIES = """snakemake.api snakemake.cli snakemake.script snakemake.utils typer.main rich.progress
numpy pandas pyarrow.parquet pyarrow.dataset pyarrow.compute pydantic.main requests fastapi uvicorn
scipy.stats scipy.optimize scipy.io sklearn.linear_model sklearn.model_selection sklearn.cluster
matplotlib.figure matplotlib.backends.backend_agg matplotlib.backends.backend_pdf gensim.models
cv2 onnx torch torchvision timm transformers.modeling_utils transformers.processing_utils
transformers.models.auto.modeling_auto transformers.models.auto.image_processing_auto
transformers.models.auto.tokenization_auto"""
MOST_FILES, FREE_NUMBER = 16, 100


def serve(listener):
    """A request is a command with its open files. The answers are its process id and its status."""
    connection, _ = listener.accept()  # a test run with no command imports nothing
    gc.disable()
    for name in LIBRARIES.split():
        importlib.import_module(name)
    gc.freeze()
    gc.enable()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that the ended forks need no reaping
    while True:
        if not os.fork():
            listener.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            answer(connection)
        connection.close()
        connection, _ = listener.accept()


def answer(connection):
    _, files, *_ = socket.recv_fds(connection, 1, MOST_FILES)
    with connection.makefile() as stream:
        request = json.loads(stream.readline())
    if not (process := os.fork()):
        connection.close()
        adopt(request, files)
        os._exit(run(request["target"]))
    for file in files:
        os.close(file)
    with suppress(BrokenPipeError):  # a test has killed the client
        connection.sendall(b"%d\n" % process)
        connection.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(process, 0)[1]))
    os._exit(0)


def adopt(request, files):
    """Takes the client's files, process group, folder, environment and arguments."""
    spares = [fcntl.fcntl(file, fcntl.F_DUPFD, FREE_NUMBER) for file in files]
    for file in files:
        os.close(file)
    for spare, number in zip(spares, request["files"], strict=True):
        os.dup2(spare, number)
        os.close(spare)
    os.setpgid(0, request["group"])
    os.chdir(request["folder"])
    os.environ.clear()
    os.environ.update(request["environment"])
    tempfile.tempdir = None
    importlib.reload(sys.modules["huggingface_hub.constants"])  # it reads the environment
    sys.executable, sys.argv[1:] = request["python"], request["arguments"]
    sys.path[:0] = request["path"]


def run(target):
    """Returns the exit status, after all that Python does at its end but unloading the modules."""
    status = 0
    try:
        if target.endswith(".py"):
            runpy.run_path(target, run_name="__main__")
        else:
            runpy.run_module(target, run_name="__main__", alter_sys=True)
    except SystemExit as stop:
        status = stop.code or 0
    except BaseException:
        status = traceback.format_exc()
    if not isinstance(status, int):
        print(status, file=sys.stderr)
        status = 1
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    return status


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])))
