"""Defines the options that say which model to use, and on what."""

import json
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crossground.errors import InputError

if TYPE_CHECKING:
    from crossground import Cluster


class GalleryPart(StrEnum):
    test = "test"
    all = "all"


DUAL_ENCODER = (
    "a dual encoder that Transformers knows, such as SigLIP 2 or CLIP, as a folder or a Hugging "
    "Face name"
)
DETECTOR = (
    "a detector (OWL-ViT, OWLv2, Grounding DINO or a plug-in's), as a folder or a Hugging Face name"
)
DEFAULT = (
    "If results/ holds exactly one model that was trained on real data, that is the default; "
    "otherwise the pretrained model is."
)

PretrainedModel = Annotated[
    str | None,
    typer.Option("--model", "-m", help=f"In place of the pretrained SigLIP 2: {DUAL_ENCODER}."),
]
SearchModel = Annotated[
    str | None,
    typer.Option(
        "--model",
        "-m",
        help=f"A folder that a run exported; {DUAL_ENCODER}; or `pretrained`. {DEFAULT}",
    ),
]
BoxModel = Annotated[
    str | None,
    typer.Option(
        "--model",
        "-m",
        help=f"A folder that a run exported; {DETECTOR}; or `pretrained`. {DEFAULT}",
    ),
]
Device = Annotated[str, typer.Option(help="auto, cpu, mps, cuda, or one card such as cuda:1.")]
Profile = Annotated[
    list[str] | None,
    typer.Option(help="Encode as Snakemake jobs: slurm, or a profile of your own; may repeat."),
]
Matcher = Annotated[
    str | None,
    typer.Option(
        help="Use this matcher of an exported model, in place of the one that validation chose."
    ),
]
Folder = Annotated[Path | None, typer.Option(help="The photos in this folder and below it.")]
TableOption = Annotated[Path | None, typer.Option(help="The pictures that this table's rows name.")]
GalleryOption = Annotated[
    GalleryPart,
    typer.Option(
        help="Without --folder or --table: all of the run's data, or only its test split."
    ),
]
Column = Annotated[
    list[str] | None,
    typer.Option(
        metavar="ROLE=NAME", help="The table's name for image, id, text or label; may repeat."
    ),
]
ImageDir = Annotated[
    Path | None,
    typer.Option(
        help="Where the table's paths start, if not beside it; or a copied model's pictures."
    ),
]
StripHtml = Annotated[bool, typer.Option("--strip-html", help="The table's cells are HTML.")]
Where = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN=VALUE", help="Only rows with this value; may repeat."),
]


def cluster(profiles: list[str] | None) -> "Cluster":
    from crossground import Cluster

    return Cluster(*profiles or [])


def exported_models(task: str) -> list[Path]:
    """Lists the models that may be a default. One of generated data knows no real pictures."""
    found = Path("results").glob(f"*/models/{task}/*/[!.]*/model.json")
    return sorted(path.parent for path in found if not _is_generated(path))


def _is_generated(description: Path) -> bool:
    with suppress(OSError, ValueError, LookupError, TypeError):  # opening it will name the damage
        return bool(json.loads(description.read_bytes())["provenance"]["generated_data"])
    return False


def only_model(task: str, other_way: str = "") -> Path:
    if len(found := exported_models(task)) != 1:
        listing = "".join(f"\n  {path}" for path in found)
        raise InputError(
            f"results/ holds {len(found)} {task} models of real data; "
            f"name one with --model{other_way}{listing}"
        )
    return found[0]


def only_detector() -> str | None:
    """Returns the model that was trained on named boxes, if there is just one."""
    found = [
        folder
        for folder in exported_models("localization")
        if (folder / "detector.safetensors").exists()
    ]
    return str(found[0]) if len(found) == 1 else None


def model_for(given: str | None, *places: Path | None) -> str | None:
    """Chooses the model of a search, and None for the pretrained one.

    The places to search are checked first, since that one is a download.
    """
    for place in places:
        if place and not place.expanduser().exists():
            raise InputError(f"{place}: no such file or folder")
    if given or (any(places) and len(exported_models("retrieval")) != 1):
        return given
    return str(only_model("retrieval", ", or your photos with --folder or --table"))


def pairs(option: str, given: list[str] | None) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for text in given or []:
        key, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"{option} {text}: expected two parts with = between them")
        found.setdefault(key.strip(), []).append(value)
    return found


def column_names(given: list[str] | None) -> dict[str, str | list[str]]:
    return {
        role: names[0] if len(names) == 1 else names
        for role, names in pairs("--column", given).items()
    }
