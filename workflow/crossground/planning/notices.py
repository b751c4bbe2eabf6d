"""What a user should know before a run starts."""

from collections.abc import Iterator

from crossground.planning.experiments import runs
from crossground.planning.inputs import Inputs


def captioned_datasets(inputs: Inputs) -> list[str]:
    """The data sets to measure image specificity on: those with many captions an image."""
    config = inputs.config
    wanted = config["retrieval"]["image_specificity"]
    if not wanted or (wanted == "if_installed" and not inputs.has_wordnet()):
        return []
    names = dict(runs(config, "retrieval"))
    return [name for name in names if config["datasets"][name]["format"] == "pascal50s"]


def notices(inputs: Inputs, gpu: bool) -> Iterator[str]:
    config = inputs.config
    if inputs.generated:
        yield "This run uses generated data: its figures say nothing about real pictures."
        return
    if config["retrieval"]["image_specificity"] == "if_installed" and not inputs.has_wordnet():
        yield (
            "WordNet is not installed, so image specificity is left out. Install Debian's "
            "wordnet-base, or set retrieval.image_specificity to true to download it."
        )
    for name in dict(runs(config, "localization")):
        settings = config["datasets"][name]
        if not gpu and name == "flickr30k" and not settings.get("subset"):
            yield (
                "No GPU was found. All of Flickr30K takes days of processor time and about 100 GB "
                "of disk (docs/scale.md). config/subset.yaml is the size for a small machine."
            )
