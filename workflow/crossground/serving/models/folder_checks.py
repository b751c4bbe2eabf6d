"""Finds the file of a model folder that is missing, cut short or out of place."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from crossground.errors import InputError
from crossground.specs.catalogue import find_part
from crossground.store.arrays import array_notes
from crossground.store.digests import bytes_digest
from crossground.store.walking import files_below

SAMPLE_BYTES = 2**20
REMEDY = "copy the model folder again, or export it anew"
MATCHER = "matcher.safetensors"
# Older folders do not list their contents. These are their files, and the rules that made them.
MAKERS = {
    "retrieval": {
        MATCHER: "fit_matcher",
        "gallery.safetensors": "export_retrieval",
        "gallery.parquet": "export_retrieval",
    },
    "localization": {
        "localizer.safetensors": "train_",
        "phrase_finder.safetensors": "fit_phrase_finder",
        "phrase_encoder.safetensors": "fit_phrase_encoder",
    },
}
VOCABULARIES = ("tokenizer.json", "vocab.*", "*.model")
TELLING_KEYS = {
    "config.json": {"model_type", "architecture"},
    "tokenizer.json": {"pre_tokenizer"},
    "tokenizer_config.json": set[str](),
}


def fitted_name(role: str) -> str:
    return f"{role.removesuffix('s')}_encoder.safetensors"


def list_contents(folder: Path) -> dict[str, str]:
    return {path.relative_to(folder).as_posix(): file_mark(path) for path in files_below(folder)}


def check_files(folder: Path, notes: Mapping[str, Any]) -> None:
    """Raises an InputError that names a missing or changed file. `notes` is `model.json`."""
    if "contents" not in notes:
        _check_unlisted(folder, notes)
        return
    contents = dict(notes["contents"])
    if notes["task"] == "retrieval":
        # Another of the folder's own matchers may have been made its first choice.
        contents[MATCHER] = contents.get(
            f"matchers/{notes['matcher']}.safetensors", contents[MATCHER]
        )
    for name, mark in contents.items():
        with naming(folder / name):
            if file_mark(folder / name) != mark:
                raise ValueError("it is not the file that model.json lists")


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Turns whatever goes wrong in the block into an InputError that names this file."""
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"{path}: is missing; {REMEDY}") from None
    except Exception as error:  # a damaged file may break its reader in any way
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path}: is damaged or out of place ({cause}); {REMEDY}") from None


def file_mark(path: Path) -> str:
    """The size, and a digest of both ends: to read gigabytes would slow every search."""
    size = path.stat().st_size
    with path.open("rb") as file:
        start = file.read(SAMPLE_BYTES)
        file.seek(max(size - SAMPLE_BYTES, len(start)))
        return f"{size} {bytes_digest(start + file.read())}"


def _check_unlisted(folder: Path, notes: Mapping[str, Any]) -> None:
    from crossground.store.tables import table_notes  # loads pandas

    makers = {} if notes.get("detects") else dict(MAKERS[notes["task"]])
    for role, settings in notes["encoders"].items():
        if find_part(role, settings["kind"]).fitted_per_split:
            makers[fitted_name(role)] = "fit_topics"
        for name in notes["files"][role].values():
            _check_encoder(folder / name, reads_text=role in ("texts", "phrases"))
    for name, rule in makers.items():
        with naming(path := folder / name):
            path.stat()
            made = (table_notes if path.suffix == ".parquet" else array_notes)(path)["provenance"]
            if rule not in made.get("rule", rule):
                raise ValueError(f"{made['rule']} made it")
            run = notes["provenance"].get("wildcards", {})
            if any(
                made.get("wildcards", {}).get(key, wildcard) != wildcard
                for key, wildcard in run.items()
            ):
                raise ValueError("it belongs to another model")


def _check_encoder(copy: Path, reads_text: bool) -> None:
    import safetensors

    with naming(copy):
        copy.stat()
    if not copy.is_dir():
        return
    needed = [copy / "config.json"]
    if reads_text and not any(
        vocabulary for name in VOCABULARIES for vocabulary in copy.glob(name)
    ):
        needed.append(copy / "tokenizer.json")
    for path in sorted({*needed, *copy.glob("*.json")}):
        with naming(path):
            keys = set(json.loads(path.read_bytes()))
            kinds = [name for name, marks in TELLING_KEYS.items() if keys & marks]
            expected = [path.name] if TELLING_KEYS.get(path.name) else []
            if path.name in TELLING_KEYS and kinds != expected:
                raise ValueError("it holds what another file should")
    for path in sorted(copy.rglob("*.safetensors")) or [copy / "model.safetensors"]:
        with naming(path), safetensors.safe_open(path, "numpy") as weights:
            if "crossground" in (weights.metadata() or {}):
                raise ValueError("it holds no pretrained network")
