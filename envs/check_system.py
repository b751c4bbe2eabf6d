"""Stops `make install` on a system where pip would compile for minutes and then fail."""

import platform
import sys


def fault(version: "tuple[int, int]", system: str, machine: str) -> str:
    if system == "Windows":
        return "crossground needs Linux or macOS. On Windows, use WSL."
    if (system, machine) == ("Darwin", "x86_64"):
        return (
            "torch has no build for Intel Macs. On Apple silicon, use an arm64 Python; "
            "else use Linux, as in a container."
        )
    if not (3, 11) <= version <= (3, 13):
        why = "gensim has no build for it" if version > (3, 13) else "it is too old"
        return (
            f"crossground needs Python 3.11 to 3.13. This is {version[0]}.{version[1]}, and {why}. "
            "Name another, as in: make install PYTHON=python3.13"
        )
    return ""


if __name__ == "__main__":
    sys.exit(fault(sys.version_info[:2], platform.system(), platform.machine()) or 0)
