"""Stands in for `python`, `snakemake` and `crossground`, and hands the command to the server."""

import json
import os
import signal
import socket
import sys
from pathlib import Path

MODULES = ("snakemake", "crossground", "crossground.runtime.fork_server", "gpu_check")
# The libraries read these as they are imported, so a command that sets one needs a new process.
AT_IMPORT = ("HF_ENDPOINT", "PYTHONPROFILEIMPORTTIME")

folder, program = os.path.split(sys.argv[0])
words = sys.argv[1:] if program == "python" else ["-P", "-m", program, *sys.argv[1:]]
is_safe_path = words[0] == "-P"
target, *arguments = words[is_safe_path:]
if target == "-m":
    target, *arguments = arguments
is_rule = Path(target).match(".snakemake/scripts/*.py")
if not (is_rule or target in MODULES) or any(name in os.environ for name in AT_IMPORT):
    os.execv(sys.executable, [sys.executable, *words])

files = [int(link.name) for link in list(Path("/proc/self/fd").iterdir()) if link.is_symlink()]
path = [] if is_safe_path else [str(Path(target).parent if is_rule else Path.cwd())]
request = {
    "target": target,
    "arguments": arguments,
    "python": f"{folder}/python",
    "path": path + [entry for entry in os.environ.get("PYTHONPATH", "").split(":") if entry],
    "files": files,
    "group": os.getpgid(0),
    "folder": str(Path.cwd()),
    "environment": dict(os.environ),
}
with socket.socket(socket.AF_UNIX) as server, server.makefile() as answers:
    server.connect(f"{folder}/socket")
    socket.send_fds(server, [b"."], files)
    server.sendall(json.dumps(request).encode() + b"\n")
    process = int(answers.readline())
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda received, _: os.kill(process, received))
    status = int(answers.readline())
sys.exit(status if status >= 0 else 128 - status)
