"""How closely a release's answers must be repeated."""

import pytest


def approximately(value):
    """Scores may move by 0.001; ids, boxes and everything else may not."""
    if isinstance(value, dict):
        return {key: approximately(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(approximately, value))
    return pytest.approx(value, abs=1e-3) if isinstance(value, float) else value
