"""Holds a part that was saved and loaded to the answers that it gave when it was fitted."""

from collections.abc import Callable, Iterable

import numpy as np

from crossground.errors import InputError

TOLERANCE = 1e-3  # of the answers' range
Answers = Callable[[], Iterable[np.ndarray]]


def require_same_answers(part: str, fitted: Answers, loaded: Answers, remedy: str) -> None:
    """Raises an InputError that names the `part`, unless the two give the same arrays."""
    before = [np.asarray(answer, float) for answer in fitted()]
    try:
        after = [np.asarray(answer, float) for answer in loaded()]
    except MemoryError:
        raise
    except Exception as error:  # a plug-in that lacks what it learned may fail in any way
        cause = f"{type(error).__name__}: {error}"
        raise InputError(f"{part} fails once it is saved and loaded ({cause}). {remedy}") from error
    if len(before) != len(after) or not all(map(_agree, before, after)):
        raise InputError(f"{part} answers differently once it is saved and loaded. {remedy}")


def _agree(before: np.ndarray, after: np.ndarray) -> bool:
    finite = before[np.isfinite(before)]
    allowed = TOLERANCE * np.ptp(finite) if finite.size else 0
    return before.shape == after.shape and np.allclose(after, before, 1e-5, allowed, equal_nan=True)
