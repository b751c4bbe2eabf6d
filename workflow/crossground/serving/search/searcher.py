"""Searches photos, a catalogue, or the data that a model was trained on."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from crossground.errors import InputError, printable, show_notice
from crossground.serving.index.index import Hit, Index, Where, check_path, check_query
from crossground.serving.index.items import FolderItems, Items, TableItems
from crossground.serving.search.gallery import GalleryItems
from crossground.serving.search.search_model import SearchModel
from crossground.specs.settings import checked
from crossground.specs.table_settings import TableSettings
from crossground.store.place import store_folder

NAMED_SKIPS = 20
GalleryPart = Literal["test", "all"]


class Searcher:
    """Finds pictures by a text or by another picture. It reads no gallery label.

    Args:
        model: A folder that a run exported; or a dual encoder such as SigLIP or CLIP, as a folder
            or a Hugging Face name. By default, SigLIP 2, which is fetched on first use.
        device: `auto`, `cpu`, `mps`, `cuda`, or one card such as `cuda:1`.
        feature_store: Where vectors and indexes are kept, if not in the default store.
        matcher: Another of an exported model's matchers than the one chosen on validation.

    Attributes:
        model: The opened model, with its encoders.

    Example:
        for hit in Searcher().search("a red bus", folder="photos", top=5):
            print(hit.id, hit.score, hit.relevant)
    """

    def __init__(
        self,
        model: str | Path | None = None,
        device: str = "auto",
        feature_store: str | Path | None = None,
        matcher: str | None = None,
    ) -> None:
        self.model = SearchModel(model, device, store_folder(feature_store), matcher)
        self._galleries: dict[tuple[str, str, str | Path | None], Index] = {}

    @property
    def name(self) -> str:
        """The model that answers."""
        return self.model.name

    def search(
        self,
        text: str | None = None,
        *,
        image: str | Path | None = None,
        folder: str | Path | None = None,
        top: int = 10,
        gallery: GalleryPart = "all",
        where: Where | None = None,
        image_dir: str | Path | None = None,
    ) -> list[Hit]:
        """The `top` best hits in `folder`, or else in an exported model's own data.

        A text finds images. An image finds similar ones in a folder, and texts in a gallery.

        Args:
            gallery: `test` searches only the part of the model's data that it was tested on.
            image_dir: Where the model's own pictures are, if it was copied away from them.
        """
        check_query(text, image, top)
        if folder is not None:
            return self.index(folder).search(text, image=image, top=top, where=where)
        key = ("images" if image is None else "texts", gallery, image_dir)
        if key not in self._galleries:
            self._galleries[key] = self._indexed(self._gallery(*key))
        return self._galleries[key].search(text, image=image, top=top, where=where)

    def index(
        self,
        folder: str | Path | None = None,
        *,
        table: str | Path | None = None,
        columns: Mapping[str, str | Sequence[str]] | None = None,
        image_dir: str | Path | None = None,
        strip_html: bool = False,
        where: Where | None = None,
        gallery: GalleryPart = "all",
    ) -> Index:
        """The pictures of a folder, of a table, or else of an exported model's own data.

        Only new or changed files are encoded. Those that cannot be read are named on stderr.

        Args:
            columns: The table's names for `image`, `id`, `text` and `label`, where they differ.
            image_dir: Where the table's paths start, if not beside it; or where the model's own
                pictures are, if it was copied away from them.
            strip_html: Whether the table's cells are HTML.
            where: Read only the table's rows with these values.
        """
        items = self.items(
            folder,
            table=table,
            columns=columns,
            image_dir=image_dir,
            strip_html=strip_html,
            where=where,
            gallery=gallery,
        )
        return self._indexed(items)

    def items(
        self,
        folder: str | Path | None = None,
        *,
        table: str | Path | None = None,
        columns: Mapping[str, str | Sequence[str]] | None = None,
        image_dir: str | Path | None = None,
        strip_html: bool = False,
        where: Where | None = None,
        gallery: GalleryPart = "all",
    ) -> Items:
        """Lists what `index` would search, for the same arguments, and encodes nothing yet.

        Their `update` encodes them, and may run in another thread while an `Index` is searched.
        """
        settings = table_settings(table, columns, image_dir, strip_html, where)
        check_path("folder", folder)
        if folder is not None and settings:
            raise InputError("give either a folder or a table")
        if settings:
            return TableItems(self.model, settings)
        if folder is None:
            return self._gallery("images", gallery, image_dir)
        return FolderItems(self.model, folder)

    def _indexed(self, items: Items) -> Index:
        if lost := items.lost_pictures():
            show_notice(lost)  # the model has their vectors, so it can still rank them
        items.update()
        index = Index(self.model, items)
        name_skipped(index.skipped)
        if not len(index):
            raise InputError(f"{items.title}: holds no photo that can be read")
        return index

    def _gallery(self, modality: str, gallery: str, image_dir: str | Path | None) -> Items:
        check_path("image_dir", image_dir)
        if gallery not in ("test", "all"):
            raise InputError(f"the gallery is test or all, not '{gallery}'")
        if self.model.folder is None:
            raise InputError(
                "a pretrained model has no pictures of its own; give a folder or a table"
            )
        whole = gallery == "all"
        if whole and not self.model.folder.has_all_data():
            show_notice(
                f"{self.model.folder.path}: holds only its test split; run again to export all."
            )
            whole = False
        return GalleryItems(self.model.folder, modality, whole, image_dir)


def table_settings(
    table: str | Path | None,
    columns: Mapping[str, str | Sequence[str]] | None,
    image_dir: str | Path | None,
    strip_html: bool,
    where: Where | None,
    **more: object,
) -> TableSettings | None:
    check_path("table", table)
    if table is None:
        return None
    given = {"format": "table", "path": str(table), "image_dir": image_dir and str(image_dir)}
    chosen = {"columns": columns or {}, "strip_html": strip_html, "where": where or {}}
    return checked(TableSettings, {**given, **chosen, **more}, table)


def name_skipped(skipped: Mapping[str, str], where: str = "`search --skipped` lists all") -> None:
    for name, cause in list(skipped.items())[:NAMED_SKIPS]:
        print(f"Skipped {printable(name)}: {printable(cause)}", file=sys.stderr)
    if len(skipped) > NAMED_SKIPS:
        print(
            f"Skipped {len(skipped) - NAMED_SKIPS:,} more; {where}.",
            file=sys.stderr,
        )
