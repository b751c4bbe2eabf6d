"""Checks that a data set's picture can be read."""

import os
from pathlib import Path

from crossground.data.pictures.images import checked_size
from crossground.data.pictures.path_guess import prefix_guess
from crossground.data.pictures.picture_files import picture_exists
from crossground.errors import Faults, InputError
from crossground.shortage import ShortageError


def size_or_fault(where: str, path: Path, faults: Faults) -> tuple[int, int] | None:
    faults.checked.add(path)
    try:
        return checked_size(path)
    except ShortageError:
        raise  # the row is not bad, so skip_bad_rows must not leave it out
    except InputError as error:
        cause = str(error).removeprefix(f"{where}: ")
        if os.path.lexists(path) or picture_exists(path):
            remedy = "Replace such files with whole pictures."
        elif {"http:", "https:"} & set(path.parts):
            remedy = "Download the pictures, and give their paths in place of addresses."
        else:
            remedy = "Correct the paths, or set image_dir to the folder that they start from."
            if faults.would_show(remedy) and (guess := prefix_guess(path)):
                cause += f"; {guess}"
        faults.bad_row(where, cause, remedy)
    return None
