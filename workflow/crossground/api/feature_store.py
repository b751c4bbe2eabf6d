"""Lists and prunes the feature store, as `crossground cache` does."""

import time
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from crossground.errors import InputError
from crossground.specs.loading import read_config
from crossground.store.place import is_writable, store_folder, writable_store
from crossground.store.upkeep import Holding, holdings

DAY = 24 * 3600


@dataclass(frozen=True)
class StoredFeatures:
    """What the store holds of one kind, from one model at one precision.

    Attributes:
        model: The model's name, or `-` for what no model made.
        holds: What the entries are, such as images, texts or regions.
        precision: That of the network which made them, if one did.
        entries: How many there are.
        size: In bytes.
        last_used: When a job or a search last asked for one, in local time.
        damaged: How many files a quick look found damaged. Runs ignore those.
    """

    model: str
    holds: str
    precision: str
    entries: int
    size: int
    last_used: datetime
    damaged: int


class FeatureStore:
    """The cache of vectors and indexes that runs, searches and audits share.

    Args:
        folder: An existing store. By default it is the config's `feature_store`, else the one
            that `CROSSGROUND_FEATURE_STORE` names, else one in the user's cache.
        config_file: A config to take the store from.

    Example:
        store = FeatureStore()
        for features in store.contents():
            print(features.model, features.holds, features.size)
        freed = store.prune(unused_days=90)
    """

    def __init__(
        self, folder: str | Path | None = None, *, config_file: str | Path | None = None
    ) -> None:
        if folder or not config_file:
            self.folder = store_folder(folder)
        else:
            self.folder = store_folder(read_config(Path(config_file)).get("feature_store"))
        if folder and not self.folder.is_dir():
            raise InputError(f"{self.folder}: no such folder")

    @property
    def writable_folder(self) -> Path:
        """Where additions go. It is another than `folder` if that is read-only."""
        return writable_store(self.folder)

    def size(self) -> int:
        """Returns the bytes that the whole store takes."""
        return sum(holding.size() for holding in holdings(self.folder))

    def contents(
        self, model: str | None = None, unused_days: float | None = None
    ) -> list[StoredFeatures]:
        """Lists what the store holds, in the order of the models' names.

        Args:
            model: Only models whose name has this text, in any case. There must be one.
            unused_days: Only what nothing has used for this long.
        """
        groups = defaultdict(list)
        for holding in self._chosen(model, unused_days):
            groups[holding.model, holding.holds, holding.precision].append(holding)
        return [
            StoredFeatures(
                *names,
                entries=sum(member.entries() for member in members),
                size=sum(member.size() for member in members),
                last_used=datetime.fromtimestamp(max(member.used() for member in members)),
                damaged=sum(len(member.damaged()) for member in members),
            )
            for names, members in sorted(groups.items())
        ]

    def prune(
        self, model: str | None = None, unused_days: float | None = None, everything: bool = False
    ) -> int:
        """Deletes what `contents` lists for these arguments, and returns the bytes freed.

        With no argument it deletes no sound features: it checks every file, and removes the
        damaged ones and what killed jobs left. `everything=True` empties the store.
        """
        chosen = self._chosen(model, unused_days)
        for place in (self.folder, *(holding.folder for holding in chosen)):
            if place.exists() and not is_writable(place):
                raise InputError(f"{place}: is read-only, so nothing was pruned")
        try:
            if everything or model or unused_days is not None:
                return sum(holding.remove() for holding in chosen)
            return sum(holding.tidy() for holding in chosen)
        except OSError as error:
            raise InputError(f"{error.filename}: cannot be pruned ({error.strerror})") from None

    def _chosen(self, model: str | None, unused_days: float | None) -> list[Holding]:
        if unused_days is not None and unused_days < 0:
            raise InputError(f"unused_days must be 0 or more, not {unused_days}")
        chosen = [
            holding
            for holding in holdings(self.folder)
            if (model or "").lower() in holding.model.lower()
            and (unused_days is None or time.time() - holding.used() >= unused_days * DAY)
        ]
        if model and not chosen:
            age = "" if unused_days is None else " that has been unused for so long"
            raise InputError(f"{self.folder}: holds no model{age} with '{model}' in its name")
        return chosen
