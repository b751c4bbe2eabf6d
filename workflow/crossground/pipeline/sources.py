"""Decides where each data set and pretrained part comes from: a local copy or a download."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from crossground.data.file_names import is_archive, slug
from crossground.errors import InputError
from crossground.pipeline.experiments import Config
from crossground.store.digests import content_digest, digest, files_below
from crossground.store.place import store_folder

_WIKIPEDIA_LISTS = ["categories.list", "trainset_txt_img_cat.list", "testset_txt_img_cat.list"]
_FLICKR_LISTS = ["train.txt", "val.txt", "test.txt"]
# For each public data set and form: its folder's name, and the downloads it needs.
PUBLIC = {
    ("wikipedia", "raw"): ("wikipedia", ["wiki_top10cats.tar.gz", "categories.list"]),
    ("wikipedia", "published"): ("wikipedia", [*_WIKIPEDIA_LISTS, "raw_features.mat"]),
    ("pascal50s", "raw"): ("pascal50s", ["index.html", "pascal50S.mat", "images"]),
    ("pascal_sentences", "raw"): ("pascal50s", ["index.html", "images"]),
    ("flickr30k", "raw"): (
        "flickr30k",
        [*_FLICKR_LISTS, "annotations.zip", "flickr30k-images.zip"],
    ),
}
MODEL_KEYS = ("model", "context_model")
FILE_KEYS = ("edge_model", "vectors", "checkpoint", "file")
DOWNLOAD = "download:"
ANNOTATION_SUFFIXES = (".txt", ".xml", ".list", ".mat", ".html")
INSTALLED_WORDNETS = (
    Path("/usr/share/wordnet/data.noun"),
    Path.home() / "nltk_data/corpora/wordnet.zip",
)
HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+(@[\w./-]+)?")


class Sources:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.results = f"results/{config['name']}"
        self.generated = config["generated"] is not None
        self.resources = f"{self.results}/resources" if self.generated else config["resources_dir"]
        self.corpus = f"{self.results}/corpus"
        self.archives: dict[str, str] = {}  # by the name of the unpacked folder
        self.store = store_folder(config["feature_store"])
        made = [f"{self.resources}/{name}" for name in ("downloads", "unpacked", "models")]
        self._made = tuple(f"{Path(folder).as_posix()}/" for folder in [*made, self.corpus])
        self._digests: dict[str, str] = {}

    def roots(self, dataset: str, form: str) -> list[str]:
        """The files and folders that a data set's reader searches, most specific first."""
        settings = self.config["datasets"][dataset]
        if (settings["format"], form) not in PUBLIC:
            return [_existing(path, f"datasets.{dataset}") for path in _own_files(settings)]
        local = self.local_copy(dataset, form)
        if local is None:
            folder, names = PUBLIC[settings["format"], form]
            paths = [Path(self.download(f"{folder}/{name}")) for name in names]
        elif local.is_dir():
            inside = [local / "subset", local] if settings.get("subset") else [local]
            paths = [p for at in inside for p in sorted(at.glob("*")) if is_archive(p)] + [local]
        elif is_archive(local):
            paths = [local]
        else:
            raise InputError(f"{local}: datasets.{dataset}.path must be a folder or an archive")
        return [self.unpacked(path) for path in paths]

    def local_copy(self, dataset: str, form: str) -> Path | None:
        settings = self.config["datasets"][dataset]
        if settings.get("path"):
            return Path(_existing(settings["path"], f"datasets.{dataset}.path"))
        if self.config["data_dir"] and not self.generated:
            data_dir = Path(_existing(self.config["data_dir"], "data_dir"))
            if (folder := data_dir / PUBLIC[settings["format"], form][0]).is_dir():
                return folder
        return None

    def is_made(self, path: str | Path) -> bool:
        """Whether a rule makes this file, as opposed to the user."""
        return f"{Path(path).as_posix()}/".startswith(self._made)

    def contents(self, paths: Iterable[str]) -> str | None:
        """A digest of the user's own files and folders among `paths`, whatever their times."""
        own = [path for path in paths if not self.is_made(path)]
        for path in set(own) - self._digests.keys():
            self._digests[path] = content_digest(path, self.store)
        return digest([self._digests[path] for path in own]) if own else None

    def root_contents(self, dataset: str, form: str) -> str | None:
        """Of a folder, only the names of its lists and annotations count: its reader says which
        files it used (watch.py)."""
        own = [Path(root) for root in self.roots(dataset, form) if not self.is_made(root)]
        names = [
            path.relative_to(root).as_posix()
            for root in own
            for path in files_below(root, skip=[Path("results"), Path(self.resources), self.store])
            if path.suffix in ANNOTATION_SUFFIXES
        ]
        return digest(names, self.contents(str(root) for root in own if not root.is_dir()))

    def download(self, name: str) -> str:
        if name not in self.config["downloads"]:
            raise InputError(f"'{name}' is not among the config's downloads")
        return f"{self.resources}/downloads/{name}"

    def mirrors(self, name: str) -> dict[str, Any]:
        """A download's addresses, checksum and notice. Generated files stand in for real ones."""
        source = {"sha256": None, "notice": None} | dict(self.config["downloads"][name])
        if self.generated:
            url = f"file:{self.corpus}/{name}"  # relative, so that the project can move
            url += "/{name}" if name.endswith("/images") else ""
            return {"urls": [url], "sha256": None, "notice": None}
        return source

    def unpacked(self, path: Path) -> str:
        if not is_archive(path):
            return str(path)
        self.archives[slug(str(path))] = str(path)
        return f"{self.resources}/unpacked/{slug(str(path))}"

    def assets(self, settings: Mapping[str, Any]) -> dict[str, str]:
        """The local file or folder that stands for each setting that names one."""
        assets = {}
        for key, value in settings.items():
            if key in MODEL_KEYS and value:
                assets[key] = f"{self.resources}/models/{slug(value)}"
            elif key in FILE_KEYS and value:
                assets[key] = self.file(value, key)
        return assets

    def file(self, value: str, setting: str) -> str:
        if value.startswith(DOWNLOAD):
            return self.download(value.removeprefix(DOWNLOAD))
        return _existing(value, setting)

    def wordnet(self) -> str:
        """The configured copy, else the system's, else a download."""
        if given := self.config["retrieval"]["wordnet"]:
            return self.unpacked(Path(_existing(given, "retrieval.wordnet")))
        installed = [] if self.generated else [p for p in INSTALLED_WORDNETS if p.exists()]
        found = [*installed, Path(self.download("wordnet/wordnet.zip"))][0]
        return self.unpacked(found if is_archive(found) else found.parent)

    def has_wordnet(self) -> bool:
        given = self.config["retrieval"]["wordnet"]
        return bool(given or self.generated or any(p.exists() for p in INSTALLED_WORDNETS))

    def model_source(self, name: str) -> str:
        """The Hugging Face name or local folder of the staged model called `name`."""
        source = next(model for model in self._models() if slug(model) == name)
        if source.startswith("generated:"):
            return f"{self.corpus}/models/{source.removeprefix('generated:')}"
        return source if HUB_NAME.fullmatch(source) else _existing(source, "model")

    def _models(self) -> Iterator[str]:
        for parts in self.config["features"].values():
            for settings in filter(None, parts.values()):
                yield from (settings[key] for key in MODEL_KEYS if settings.get(key))


def _own_files(settings: Mapping[str, Any]) -> list[str]:
    if settings["format"] == "coco":
        return [settings[split] for split in ("train", "val", "test")]
    if settings["format"] == "arrays":
        sides = settings["images"], settings["texts"]
        return list(dict.fromkeys(side[key] for side in sides for key in ("features", "table")))
    return [settings["path"]]


def _existing(path: str, setting: str) -> str:
    if not (found := Path(path).expanduser()).exists():
        raise InputError(f"{path}: no such file or folder (set as {setting})")
    return str(found)
