"""A folder for each class, as torchvision's ImageFolder reads it."""

from pathlib import Path

from crossground.data.cells import SPLIT_NAMES, check_copies
from crossground.data.files import Files
from crossground.data.names import fold
from crossground.data.photos import list_photos
from crossground.data.samples import Sample, build_tables
from crossground.data.tables import RetrievalTables
from crossground.errors import Faults
from crossground.specs.part_settings import RetrievalData
from crossground.specs.parts import FormatPart
from crossground.specs.settings import Text, setting


class FoldersSettings(RetrievalData):
    path: Text = setting(
        "It holds a folder for each class, or `train`, `val` and `test` folders that do"
    )
    text: Text = setting(
        "The text for a class, with `{}` for its name", "a photo of a {}", pattern=r"\{\}"
    )


def read_folders(files: Files, settings: FoldersSettings) -> RetrievalTables:
    """The pictures have no texts of their own, so a class's text is paired with none of them."""
    root, images, texts = files.roots[0], [], []
    found, faults = list_photos(str(root)), Faults(root)
    tops = {fold(name.partition("/")[0]) for name in found.names if "/" in name}
    by_split = bool(tops) and tops <= SPLIT_NAMES.keys()
    tested = by_split and "test" in map(SPLIT_NAMES.get, tops)
    for name in found.names:
        path, folders = Path(root, name), name.split("/")[:-1]
        if len(folders) < 1 + by_split:
            faults.add(path, "it is in no class's folder")
            continue
        split, label = SPLIT_NAMES[fold(folders[0])] if tested else None, fold(folders[by_split])
        images.append(Sample(str(path), name, label, split, path))
        text = settings.text.replace("{}", label.replace("_", " "))
        texts.append(Sample(str(path), f"{name}#0", label, split, text=text))
    for name, cause in found.skipped.items():
        faults.add(Path(root, name), cause)
    check_copies(((own.where, own.path, own.split) for own in images if own.path), faults)
    return build_tables(images, texts, faults)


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
