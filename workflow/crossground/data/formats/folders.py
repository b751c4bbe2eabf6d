"""A folder for each class, as torchvision's ImageFolder reads it."""

from pathlib import Path

from crossground.data.files import Files
from crossground.data.names import fold
from crossground.data.pictures.photos import list_photos
from crossground.data.samples import CLASS_TEXT, Sample, tables_from_classes
from crossground.data.splitting.folders import Place, class_places, folder_words, given_splits
from crossground.data.tables import RetrievalTables
from crossground.errors import Faults, counted
from crossground.specs.part_settings import RetrievalData
from crossground.specs.parts import FormatPart
from crossground.specs.reading_settings import RowSettings
from crossground.specs.settings import Text, setting


class FoldersSettings(RowSettings, RetrievalData):
    path: Text = setting(
        "The folder that holds a folder for each class. These may lie inside `train`, `val` and "
        "`test` folders"
    )
    text: Text = setting(
        "The text for a class, with `{}` for its name", CLASS_TEXT, pattern=r"\{\}"
    )


def read_folders(files: Files, settings: FoldersSettings) -> RetrievalTables:
    root, images = files.roots[0], list[Sample]()
    found, faults = list_photos(str(root)), settings.faults(root)
    places = _without_unlabelled(
        dict(zip(found.names, class_places(found.names), strict=True)), faults
    )
    splits, origins = given_splits(
        [place.folder for place in places.values() if place.label], faults
    )
    for name, (folder, label) in places.items():
        path = Path(root, name)
        if label is None:
            faults.bad_row(path, "it is in no class's folder")
        elif folder in splits:
            spelled = next(part for part in name.split("/") if fold(part) == fold(label))
            images.append(Sample(str(path), name, label, splits[folder], path, class_name=spelled))
    for name, cause in found.skipped.items():
        faults.bad_row(Path(root, name), cause)
    return tables_from_classes(images, settings.text, faults, origins)


def _without_unlabelled(places: dict[str, Place], faults: Faults) -> dict[str, Place]:
    """Leaves out the folders that hold no class, with a notice.

    A contest's test folder, or a folder of pictures to predict, has no classes to score.
    """
    labelled = {place.folder for place in places.values() if place.label}
    unlabelled = {place.folder for place in places.values()} - labelled - {""}
    kept = {name: place for name, place in places.items() if place.folder not in unlabelled}
    if unlabelled:
        count = counted(len(places) - len(kept), "picture")
        faults.notice(f"Left out {count} in {folder_words(unlabelled)}: no class is named there.")
    return kept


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
