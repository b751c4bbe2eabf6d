"""COCO's caption files: `images`, and `annotations` that each give one of them a caption."""

from crossground.data.annotations.coco_files import CocoFile
from crossground.data.files import Files
from crossground.data.samples import tables_from_rows
from crossground.data.tables import RetrievalTables
from crossground.data.tabular.catalogue import Row
from crossground.data.tabular.cells import image_folder
from crossground.data.tabular.records import texts_of
from crossground.errors import counted
from crossground.specs.part_settings import RetrievalData
from crossground.specs.parts import FormatPart
from crossground.specs.reading_settings import TextFileSettings
from crossground.specs.settings import Text, setting


class CaptionsSettings(TextFileSettings, RetrievalData):
    path: Text = setting("The captions' JSON file")
    image_dir: Text | None = setting("Where its images are, if not beside it", None)
    test: Text | None = setting(
        "A second file to test on. Without it, the first file is split", None
    )
    test_image_dir: Text | None = setting(
        "The folder of the test file's images, if it differs", None
    )

    def files(self) -> list[str]:
        return [self.path, *filter(None, [self.test])]

    def has_classes(self) -> bool:
        return False


def read_captions(files: Files, settings: CaptionsSettings) -> RetrievalTables:
    faults, rows = settings.faults(files), list[Row]()
    folders = settings.image_dir, settings.test_image_dir or settings.image_dir
    splits = ("train", "test") if settings.test else (None,)
    for path, folder, split in zip(files.roots, folders, splits, strict=False):
        rows += _rows(CocoFile(path, image_folder(path, folder), settings.encoding, faults), split)
    origins = {
        split: f"the file {path.name}"
        for path, split in zip(files.roots, splits, strict=False)
        if split
    }
    return tables_from_rows(rows, faults, origins)


def _rows(file: CocoFile, split: str | None) -> list[Row]:
    rows, unused = [], {key: image for key, image in file.images.items() if image}
    images = dict(unused)
    for where, key, annotation in file.annotations():
        unused.pop(key, None)
        with file.reading(where):
            if not (captions := texts_of("caption", annotation["caption"])):
                raise ValueError("no value for caption")
            name, path = images[key].name, images[key].path
            for number, caption in enumerate(captions):
                cells = {"image_id": key, "caption": caption}
                rows.append(Row(where, name, path, None, caption, None, split, cells, number))
    if unused:
        first = next(iter(unused.values())).where
        file.faults.notice(
            f"Left out {counted(len(unused), 'picture')} with no caption. The first is {first}."
        )
    return rows


PART = FormatPart(
    name="coco_captions",
    code="read_captions",
    label="COCO captions",
    summary="Several captions for each picture, with no classes. A picture with none is not used.",
    settings=CaptionsSettings,
    place=4,
)
