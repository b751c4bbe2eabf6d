"""Sets and measures the cut-off below which a search says that nothing matches.

PASCAL VOC's boxes say which of 20 classes a photo shows. The cut-off is set on the first 500 photos
and every other class, and measured on the other 500 photos and the other ten classes.
"""

import tarfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import typer

from crossground.encoders.stored import image_vectors
from crossground.serving.index.index import best_of
from crossground.serving.models.pretrained import DEFAULT_MODEL
from crossground.serving.search.relevance import cut_off, margins
from crossground.serving.search.search_model import SearchModel
from crossground.store.place import store_folder

GALLERY, DRAWS, TOP = 200, 20, 10
NAMES = {"diningtable": "dining table", "pottedplant": "potted plant", "tvmonitor": "tv monitor"}
CASES = ("lacks it", "has it", "has one photo of it")


def classes_shown(archive: Path) -> dict[str, set[str]]:
    with tarfile.open(archive) as annotations:
        return {
            Path(member.name).stem: {
                thing.findtext("name", "") for thing in ElementTree.parse(stream).findall("object")
            }
            for member in annotations
            if (stream := annotations.extractfile(member))
        }


def best_margins(
    model: SearchModel, vectors: np.ndarray, shown: list[set[str]], classes: list[str]
) -> dict[str, np.ndarray]:
    """For each case, the best margin among the top hits: classes x wordings x galleries."""
    rng, rivals = np.random.default_rng(0), model.text_encoder()[1]
    assert rivals is not None
    found = np.empty((len(CASES), len(classes), 2, DRAWS))
    for row, name in enumerate(classes):
        has, noun = np.array([name in names for names in shown]), NAMES.get(name, name)
        cosines = (
            model.encode_texts([noun, f"{'an' if noun[0] in 'aeiou' else 'a'} {noun}"]) @ vectors.T
        )
        for draw in range(DRAWS):
            without, one = (
                rng.permutation(np.flatnonzero(~has))[:GALLERY],
                rng.choice(np.flatnonzero(has)),
            )
            galleries = (
                without,
                [one, *rng.permutation(len(has))[: GALLERY - 1]],
                [one, *without[1:]],
            )
            for case, gallery in enumerate(galleries):
                for wording, cosine in enumerate(cosines):
                    top = best_of(cosine, np.isin(np.arange(len(has)), np.asarray(gallery)), TOP)
                    found[case, row, wording, draw] = margins(
                        cosine[top], vectors[top], rivals
                    ).max()
    return dict(zip(CASES, found, strict=True))


def main(data: Path, model: str = DEFAULT_MODEL) -> None:
    """DATA has pascal50s/images and voc/annotations.tar.xz."""
    searching = SearchModel(model, "auto", store_folder(), None)
    photos = sorted(data.glob("pascal50s/images/*.jpg"))
    by_photo = classes_shown(data / "voc/annotations.tar.xz")
    shown, vectors = (
        [by_photo[path.stem] for path in photos],
        image_vectors(searching.images, photos, 4),
    )
    classes = sorted(set().union(*shown))
    setting = best_margins(searching, vectors[:500], shown[:500], classes[::2])
    lacking, having = np.quantile(setting[CASES[0]], 0.9), np.quantile(setting[CASES[1]], 0.05)
    print(
        f"On the first half, 90% of absent classes are below {lacking:.2f}, and 95% of present ones"
    )
    print(f"above {having:.2f}. The cut-off, set just under that, is {cut_off(model)}.")
    for case, found in best_margins(searching, vectors[500:], shown[500:], classes[1::2]).items():
        nothing = (found < cut_off(model)).mean(axis=(1, 2))
        by_class = ", ".join(
            f"{name} {share:.0%}" for name, share in zip(classes[1::2], nothing, strict=True)
        )
        print(f"The gallery {case}: nothing for {nothing.mean():.1%} ({by_class})")


if __name__ == "__main__":
    typer.run(main)
