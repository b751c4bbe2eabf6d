import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import savemat

from crossground import CCA, average_precision
from helpers import read_dataset, refusal, two_views

MATRIX = np.arange(36.0).reshape(12, 3)
TABLE = pd.DataFrame({"id": [f"c{n}" for n in range(12)], "label": [0] * 6 + [1] * 6})


def read(folder, first="a.npy", texts=TABLE, images=TABLE, **settings):
    for name, table in (("images", images), ("texts", texts)):
        table.to_csv(path := folder / f"{name}.csv", index=False)
        features = folder / (first if name == "images" else "b.npy")
        settings[name] = {"features": str(features), "table": str(path)}
    return read_dataset([], {"format": "arrays", **settings}, "published")


@pytest.fixture
def folder(tmp_path):
    np.save(tmp_path / "a.npy", MATRIX)
    np.save(tmp_path / "b.npy", -MATRIX)
    return tmp_path


def save_version_7_3(path):
    """HDF5 after MATLAB's header, with the axes reversed."""
    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_dataset("X", data=MATRIX.T).attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


SAVED = {
    "x.npy": lambda path: np.save(path, np.asfortranarray(MATRIX, ">i4")),
    "x.npz": lambda path: np.savez_compressed(path, MATRIX),
    "sparse.npz": lambda path: sparse.save_npz(path, sparse.csr_array(MATRIX)),
    "x.mat": lambda path: savemat(path, {"X": MATRIX}),
    "sparse.mat": lambda path: savemat(path, {"X": sparse.csc_array(MATRIX)}),
    "hdf5.mat": save_version_7_3,
}


@pytest.mark.parametrize("name", SAVED)
def test_a_matrix_is_read_in_each_form_and_refused_if_cut_short(folder, name):
    SAVED[name](path := folder / name)
    assert read(folder, name).vectors["images"].tolist() == MATRIX.tolist()
    whole = path.read_bytes()
    for length in range(0, len(whole) - 8, len(whole) // 20):
        path.write_bytes(whole[:length])
        assert str(path) in refusal(read, folder, name)


def test_tables_that_share_ids_are_paired_by_them_and_others_by_row(folder):
    turned = TABLE.iloc[[5, 4, 3, 2, 1, 0, 11, 10, 9, 8, 7, 6]]
    tables = read(folder, texts=turned)
    assert list(tables.texts["image_id"]) == list(tables.texts["id"]) == list(turned["id"])
    assert tables.vectors["texts"].tolist() == (-MATRIX).tolist()
    others = TABLE.assign(id="t" + TABLE["id"])
    assert list(read(folder, texts=others).texts["image_id"]) == list(TABLE["id"])
    assert "texts.csv, line 5: " in refusal(read, folder, texts=TABLE.replace("c3", "c33"))


@pytest.mark.parametrize("columns", [["id", "label"], ["label", "note"]])
def test_a_skipped_row_takes_its_partner_and_its_vectors_with_it(folder, columns):
    np.save(folder / "a.npy", np.where(MATRIX == 7, 1e300, MATRIX))
    table = TABLE.assign(note="x")[columns]
    texts = table.astype(str).assign(label=table["label"].astype(str).mask(table.index == 8, ""))
    tables = read(folder, texts=texts, images=table, skip_bad_rows=True)
    kept = np.delete(MATRIX, [2, 8], axis=0)
    assert tables.vectors["images"].tolist() == (-tables.vectors["texts"]).tolist() == kept.tolist()
    assert list(tables.texts["image_id"]) == list(tables.images["id"])


def test_one_feature_on_a_huge_scale_is_named_and_does_no_harm(folder):
    images, texts, labels = two_views(0, 200, (12, 8))
    table = pd.DataFrame({"label": labels, "split": ["train"] * 150 + ["test"] * 50})
    np.save(folder / "b.npy", texts)

    def outcome(scale, **settings):
        np.save(folder / "a.npy", np.c_[images, scale * np.random.default_rng(1).normal(size=200)])
        tables = read(folder, texts=table, images=table, **settings)
        own = tables.vectors["images"]
        similarity = CCA().fit(own[:150], texts[:150]).similarity(own[150:], texts[150:])
        precision = average_precision(similarity, labels[150:], labels[150:]).mean()
        return precision, " ".join(tables.faults.notices)

    clean, notice = outcome(1)
    assert not notice
    mended, notice = outcome(1e6)
    assert mended == pytest.approx(clean, abs=0.01) and "a.npy: column 13 is" in notice
    drowned, notice = outcome(1e6, rescale_features=False)
    assert drowned < clean - 0.1 and "a.npy: column 13 is" in notice


def test_features_that_fade_or_are_zero_are_left_as_they_are(folder):
    fading = (
        np.random.default_rng(0).normal(size=(12, 30)) * np.r_[np.logspace(0, -8, 20), [0] * 10]
    )
    np.save(folder / "a.npy", fading)
    tables = read(folder)
    assert (tables.vectors["images"] == fading).all() and not tables.faults.notices
