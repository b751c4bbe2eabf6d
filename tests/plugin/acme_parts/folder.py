from pathlib import Path

from crossground.data.samples import Sample, build_tables
from crossground.errors import Faults
from crossground.specs.part_settings import RetrievalData
from crossground.specs.parts import FormatPart
from crossground.specs.settings import Text, setting


class NamedSettings(RetrievalData):
    path: Text = setting("A folder of <class>-<caption>.png")


def read_named(files, settings):
    images, texts = [], []
    for path in sorted(Path(settings.path).glob("*.png")):
        label, _, text = path.stem.partition("-")
        images.append(Sample(str(path), path.stem, label, path=path))
        texts.append(Sample(str(path), path.stem, label, text=text, image_id=path.stem))
    return build_tables(images, texts, Faults(settings.path))


PART = FormatPart(
    name="named",
    code="read_named",
    label="Named files",
    summary="Each file's name holds its class and its caption.",
    settings=NamedSettings,
)
