"""Which files of a folder make up a pretrained model, and how they are put in another place."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from crossground.store.digests import content_digest, digest, file_digests
from crossground.store.large_files import place_file
from crossground.store.walking import files_below

REVISION = "REVISION"  # only a staged model has this file
ORIGIN = "ORIGIN"  # from the digest of a model's files to that of the folder that they came from
NOT_OF_THE_MODEL = (REVISION, ORIGIN)
# In the order in which Transformers looks for them.
WEIGHTS = ("model.safetensors", "pytorch_model.bin")
# What Transformers, timm and sentence-transformers read besides the weights.
DESCRIPTIONS = """
    config.json preprocessor_config.json processor_config.json adapter_config.json adapter_model.*
    tokenizer.json tokenizer_config.json special_tokens_map.json added_tokens.json chat_template.*
    vocab.json vocab.txt merges.txt bpe.codes dict.txt tokenizer.model spiece.model spm*.model
    sentencepiece*.model *.spm prophetnet.tokenizer vocab-???.json entity_vocab.json
    target_vocab.json word_shape.json word_pronunciation.json normalizer.json emoji.json
    byte_maps.json tekken.json
    modules.json router_config.json config_sentence_transformers.json sentence_*_config.json
""".split()


def weight_files(folder: Path) -> list[Path]:
    """Returns the one set of weights that is loaded, whole or in shards, if there is one."""
    for name in WEIGHTS:
        if (folder / name).is_file():
            return [folder / name]
        if (index := folder / f"{name}.index.json").is_file():
            shards = [folder / shard for shard in set(_json(index).get("weight_map", {}).values())]
            # A download may hold the index of a format whose shards it does not.
            if any(shard.is_file() for shard in shards):
                return [index, *sorted(shards)]
    return sorted(folder.glob("*.safetensors"))  # timm takes any name


def model_files(folder: Path) -> list[Path]:
    """Returns a model's files, without notes, checkpoints and whatever else lies beside them.

    Of a model in a layout that we do not know, as a plugin's may be, every file counts.
    """
    config, present = _json(folder / "config.json"), list(files_below(folder))
    modules = [module.get("path") for module in _json(folder / "modules.json", list)]
    if "auto_map" in config or not (modules or {"model_type", "architecture"} & set(config)):
        return present
    modules += _json(folder / "router_config.json").get("types", {})
    needed = set(weight_files(folder))
    for pattern in (*DESCRIPTIONS, *NOT_OF_THE_MODEL):
        needed.update(folder.glob(pattern))
    for module in filter(None, modules):
        needed.update(path for path in present if path.is_relative_to(folder / module))
    return [path for path in present if path in needed]


def is_staged(path: str | Path) -> bool:
    """Tells whether a model's folder is the workflow's, which replaces it whole or not at all."""
    return Path(path, REVISION).is_file()


def place_model(source: str | Path, target: Path, store: Path, immutable: bool = False) -> None:
    """Puts a model's files, or a single file, at `target`, where they keep their `model_digest`.

    Weights are linked if the source is `immutable` (see `place_file`). `store` is the feature
    store, whose ledger spares reading them.
    """
    source = Path(source)
    if not source.is_dir():
        # Never a hard link: Snakemake refuses to remake an output file that is read-only.
        place_file(source, target, immutable=False)
        return
    target.mkdir(parents=True, exist_ok=True)
    needed = {path.relative_to(source).as_posix(): path for path in model_files(source)}
    for name, path in needed.items():
        place_file(path, target / name, immutable)
    present = {path.relative_to(source).as_posix(): path for path in files_below(source)}
    if needed.keys() != present.keys():
        digests = file_digests(present, source, store)
        kept = {name: digests[name] for name in needed if needed[name].name not in NOT_OF_THE_MODEL}
        _write_origin(target, digest(kept), model_digest(source, store))


def model_digest(path: str | Path, store: Path) -> str:
    """Returns what stands for a model in the store's keys: the digest of its whole folder.

    A copy without the stray files has its original's, so that the two share their vectors.
    """
    found = content_digest(path, store, without=NOT_OF_THE_MODEL)
    return str(_json(Path(path, ORIGIN)).get(found, found))


def keep_digest(copy: Path, original: str | Path, store: Path) -> None:
    """Gives the original's digest to a copy that was edited in a way that changes no output."""
    edited = content_digest(copy, store, without=NOT_OF_THE_MODEL)
    _write_origin(copy, edited, model_digest(original, store))


def _write_origin(folder: Path, its_digest: str, original_digest: str) -> None:
    (folder / ORIGIN).write_text(json.dumps({its_digest: original_digest}), encoding="utf-8")


def _json(path: Path, kind: type = dict) -> Any:
    """Reads a JSON file, which counts as empty if it is unreadable. The loader names the fault."""
    with suppress(OSError, ValueError):
        if isinstance(content := json.loads(path.read_bytes()), kind):
            return content
    return kind()
