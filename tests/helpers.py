"""Small tools that several test files use."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import warm
from crossground.data import reading
from crossground.data.files import Files
from crossground.encoders import protocols
from crossground.errors import InputError
from crossground.specs.catalogue import ROLES, list_parts, parse_settings

ROOT = Path(__file__).resolve().parents[1]
# Real data, for the tests that check against it; they skip where there is none.
REAL_DATA = Path(os.environ.get("CROSSGROUND_DATA", ROOT.parent / "shared" / "data"))
needs_real_data = pytest.mark.skipif(not REAL_DATA.is_dir(), reason="no real data")
# These need people's ratings, a pretrained model, named boxes or their own target.
# Other tests run them.
NOT_IN_DEMO = set(
    """human_specificity encode_texts score_all_rows fit_layout train_detector score_detector
    propose_for_tuning tune_fast_rcnn keep_tuned_weights bundle encode_for_command fill_store
    encode_names tune_images second_opinions""".split()
)
# `dataset` is a wildcard of the rules, and `results` one of Snakemake's path variables.
AWKWARD = "b {x} {dataset} }{ <results> <y> [1] $HOME 'q\" %s #é*"


def refusal(call, *arguments, **options):
    """The message of the InputError that the call must raise."""
    with pytest.raises(InputError) as caught:
        call(*arguments, **options)
    return str(caught.value)


def two_views(seed, count=90, widths=(7, 5), classes=3):
    """Paired vectors that share their class and some noise."""
    rng = np.random.default_rng(seed)
    labels = np.concatenate([np.arange(classes), rng.integers(classes, size=count - classes)])
    shared = 2 * rng.normal(size=(classes, 4))[labels] + rng.normal(size=(count, 4))
    x, y = (shared @ rng.normal(size=(4, w)) + rng.normal(size=(count, w)) for w in widths)
    return x, y, labels


def command(
    module, *arguments, cwd, check=True, stderr=subprocess.STDOUT, python=None, **environment
):
    done = subprocess.run(
        [python or warm.programs() / "python", "-m", module, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=stderr,
        text=True,
        check=False,
    )
    assert not check or done.returncode == 0, done.stdout[-6000:]
    return done


def planned_jobs(output):
    """Rule name to job count, from a dry run's output."""
    table = output.partition("Job stats:")[2].partition("total")[0]
    return {name: int(count) for name, count in re.findall(r"^(\w+) +(\d+)$", table, re.MULTILINE)}


def read_dataset(roots, settings, form="raw"):
    return reading.read_dataset(Files(roots), parse_settings("formats", settings), form)


def create_encoder(role, settings, *how):
    return protocols.create_encoder(role, parse_settings(role, settings), *how)


def all_encoders():
    return {(role, name): part for role in ROLES for name, part in list_parts(role).items()}
