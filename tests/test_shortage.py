"""A lack of memory or disk, as each library reports it, ends a command with a plain message."""

import errno
import os

import numpy as np
import pytest
import torch
import typer

from crossground.cli.errors import plain_errors
from crossground.errors import InputError
from crossground.store.arrays import write_arrays
from limits import size_limit


def blamed_on_a_file():
    try:
        np.empty(1 << 60, np.uint8)
    except MemoryError as error:
        raise InputError(f"a.npy: not a readable file ({error})") from None


def no_room():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), "out of memory.jpg")


def message_of(capsys, work):
    with pytest.raises(typer.Exit), plain_errors():
        work()
    return capsys.readouterr().err


@pytest.mark.parametrize(
    ("work", "resource"),
    [
        (lambda: bytearray(1 << 60), "memory"),
        (lambda: torch.empty(1 << 58), "memory"),
        (blamed_on_a_file, "memory"),
        (no_room, "disk space"),
    ],
)
def test_a_shortage_is_named(capsys, work, resource):
    assert message_of(capsys, work).startswith(f"Error: there is not enough {resource}")


def test_safetensors_own_error_for_a_full_disk_is_known(capsys, tmp_path):
    def write():
        with size_limit(100):
            write_arrays(tmp_path / "arrays", {"rows": np.zeros(1000)})

    assert "not enough disk space" in message_of(capsys, write)


def test_other_errors_stay_as_they_are(capsys):
    def quoting():
        raise InputError("no class 'out of memory'")

    assert message_of(capsys, quoting) == "Error: no class 'out of memory'\n"
    with pytest.raises(KeyError), plain_errors():
        raise KeyError("a bug")
