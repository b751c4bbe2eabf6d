import resource
import signal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from safetensors import SafetensorError

from crossground.store import arrays, stamps, tables
from crossground.store.shards import Shards, shard_slice, write_shard
from helpers import refusal

SCHEMA = pa.schema({"x": pa.float64()})


def test_shards_join_by_id_whatever_the_order(tmp_path):
    vectors, ids = np.arange(10.0).reshape(5, 2), list("abcde")
    paths = [tmp_path / f"{n}.safetensors" for n in range(7)]  # some stay empty
    for number, path in enumerate(paths):
        rows = shard_slice(5, number, 7)
        write_shard(path, ids[rows], {"vectors": vectors[rows]})
    assert Shards(paths[::-1]).matrix("eab").tolist() == [[8, 9], [0, 1], [2, 3]]
    assert "no rows for id 'z'" in refusal(Shards(paths).matrix, "az")
    assert "also in another shard" in refusal(Shards, paths * 2)


def test_a_newer_format_or_a_cut_file_is_refused(tmp_path, monkeypatch):
    path = tmp_path / "a.safetensors"
    monkeypatch.setattr(stamps, "FORMAT_VERSION", 99)
    arrays.write_arrays(path, {"a": np.ones(100)})
    monkeypatch.undo()
    assert "format version 99" in refusal(arrays.read_arrays, path)
    path.write_bytes(path.read_bytes()[:-8])
    assert "not a readable" in refusal(arrays.read_arrays, path)


@pytest.mark.parametrize(
    "write",
    [
        lambda path, values: arrays.write_arrays(path, {"x": values}),
        lambda path, values: tables.write_table(path, pd.DataFrame({"x": values}), SCHEMA),
    ],
)
def test_a_write_that_runs_out_of_room_keeps_the_old_file(tmp_path, write):
    write(tmp_path / "out", np.ones(2))
    before, limits = (tmp_path / "out").read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        with pytest.raises((OSError, SafetensorError)):
            write(tmp_path / "out", np.random.default_rng(0).random(100_000))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]
