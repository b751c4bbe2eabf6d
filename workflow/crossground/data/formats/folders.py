"""A folder for each class, as torchvision's ImageFolder reads it."""

from pathlib import Path

from crossground.data.cells import SPLIT_NAMES
from crossground.data.files import Files
from crossground.data.names import fold
from crossground.data.photos import list_photos
from crossground.data.samples import Sample, build_tables
from crossground.data.tables import RetrievalTables
from crossground.specs.part_settings import RetrievalData
from crossground.specs.parts import FormatPart
from crossground.specs.reading_settings import RowSettings
from crossground.specs.settings import Text, setting


class FoldersSettings(RowSettings, RetrievalData):
    path: Text = setting(
        "It holds a folder for each class, or `train`, `val` and `test` folders that do"
    )
    text: Text = setting(
        "The text for a class, with `{}` for its name", "a photo of a {}", pattern=r"\{\}"
    )


def read_folders(files: Files, settings: FoldersSettings) -> RetrievalTables:
    """The pictures have no texts of their own, so a class's text is paired with none of them."""
    root, images = files.roots[0], []
    found, faults = list_photos(str(root)), settings.faults(root)
    tops = {fold(name.partition("/")[0]) for name in found.names if "/" in name}
    by_split = bool(tops) and tops <= SPLIT_NAMES.keys()
    tested = by_split and "test" in map(SPLIT_NAMES.get, tops)
    for name in found.names:
        path, folders = Path(root, name), name.split("/")[:-1]
        if len(folders) < 1 + by_split:
            faults.bad_row(path, "it is in no class's folder")
            continue
        split, label = SPLIT_NAMES[fold(folders[0])] if tested else None, fold(folders[by_split])
        images.append(Sample(str(path), name, label, split, path))
    for name, cause in found.skipped.items():
        faults.bad_row(Path(root, name), cause)
    texts = [
        Sample(
            own.where,
            f"{own.id}#0",
            own.label,
            own.split,
            text=_text(settings, own),
            image_id=own.id,
        )
        for own in images
    ]
    tables = build_tables(images, texts, faults, own_data=True)
    tables.texts["image_id"] = None  # it has served to leave a text out with its picture
    return tables


def _text(settings: FoldersSettings, image: Sample) -> str:
    return settings.text.replace("{}", str(image.label).replace("_", " "))


PART = FormatPart(
    name="folders",
    code="read_folders",
    label="Class folders",
    summary="Pictures sorted into a folder for each class, with no captions.",
    settings=FoldersSettings,
    lists_folder=True,
    paired=False,
    place=4,
)
