"""What the settings of each kind of part start from."""

from functools import cached_property
from typing import Literal

from crossground.specs.settings import (
    Choices,
    Count,
    Model,
    NotNegative,
    Positive,
    Settings,
    Text,
    Whole,
    setting,
)


class Grid(Settings):
    """For a matcher or a re-ranker: the values to try for each keyword of its class."""


class EncoderSettings(Settings):
    kind: str

    @property
    def reads_sentence(self) -> bool:
        """Whether a phrase's vector depends on its sentence. If not, it is encoded alone."""
        return False


class PretrainedSettings(EncoderSettings):
    model: Model = setting("A Hugging Face name with an optional `@revision`, or a folder")


class TrainingSettings(Settings):
    kind: str
    optimizer: Literal["adam", "sgd"] = setting(
        "`sgd` is the paper's, with momentum and a rate times (1 - epoch / 40). `adam` is AdamW, "
        "with a rate that falls to zero",
        "adam",
    )
    learning_rate: Positive = setting("The learning rate at the start of each stage", 1e-3)
    structured_learning_rate: Positive | None = setting(
        "The learning rate of the structured stage, if it differs", None
    )
    weight_decay: NotNegative = setting("The optimizer's weight decay", 0.0)
    batch_images: Count = setting("Images in a step", 50)
    bipartite_epochs: Whole = setting("Epochs without relations", 3)
    structured_epochs: Whole = setting("Further epochs with relations", 2)

    @property
    def reads_layout(self) -> bool:
        """Whether the model has a `layout`, which is fitted before it."""
        return False

    @property
    def opinion_model(self) -> str | None:
        """The dual encoder whose second opinion the model adds to its scores, if any."""
        return None


class CcaStartSettings(TrainingSettings):
    """For a localizer whose weights start from CCA between phrases and their true regions."""

    embedding: Count = setting("The width of the shared space", 256)
    ridge: Positive = setting("CCA's ridge, as a share of the largest variance", 0.01)


class DatasetSettings(Settings):
    format: str
    shards: Count | None = setting(
        "How many jobs share the encoding. By default it "
        "[follows the data](full-run.md#encoding-jobs)",
        None,
    )

    @property
    def subset_size(self) -> int | None:
        """How many images are used, if that is not all of them."""
        return None

    def files(self) -> list[str]:
        """The user's files and folders that the reader is given. By default, its `path`."""
        return [path] if (path := getattr(self, "path", None)) else []

    def for_reader(self) -> dict[str, object]:
        """Without what only later rules use, so that changing that reads nothing again."""
        later = {"shards", "seeds", "split", "relevance", "keep_columns"}
        return self.model_dump(mode="json", exclude=later)


class Split(Settings):
    test: Positive = setting("The share to test on", 0.25, lt=1)
    val: NotNegative = setting("The share to leave out of both training and testing", 0.0, lt=1)
    balanced: bool = setting("Whether to take these shares of each class separately", True)


class RetrievalData(DatasetSettings):
    seeds: Choices[Whole] | None = setting("Replaces `retrieval.seeds` for this data set", None)
    split: Split = setting("How to draw a split if the data gives none", Split())
    relevance: Literal["pair", "class"] | None = setting(
        "Replaces `retrieval.relevance` for this data set", None
    )

    @property
    def shares_space(self) -> bool:
        """Whether its ready features come from the two towers of one model."""
        return False

    def has_classes(self) -> bool:
        """It may look at the head of a file, but runs whenever a plan is made."""
        return True

    @cached_property
    def labelled(self) -> bool:
        return self.has_classes()


class CaptionSubset(Settings):
    train: Count = setting("Training images")
    test: Count = setting("Test images")


class CaptionedData(RetrievalData):
    """For a benchmark with its own split, several captions for each picture, and no classes."""

    subset: CaptionSubset | None = setting(
        "Use only the first images of these two splits, and none for validation, which works on "
        "folds of the training split",
        None,
    )

    @property
    def subset_size(self) -> int | None:
        return self.subset.train + self.subset.test if self.subset else None

    def has_classes(self) -> bool:
        return False


class PublicRetrievalData(RetrievalData):
    path: Text | None = setting("A [local copy](data.md): a folder or an archive", None)


class LocalizationData(DatasetSettings):
    rescale_images: bool = setting("Accept images whose size is not the annotated one", False)


class OwnLocalizationData(LocalizationData):
    image_dir: Text | None = setting("Where image paths start, if not beside the file", None)


class NamedBoxData(OwnLocalizationData):
    """For data in which every instance of each class has a box."""

    train_images: Count | None = setting(
        "Use only the first N training images, and take the validation images from them",
        None,
    )
    checked: bool = setting(
        "Whether somebody has checked every picture, including those whose boxes are as `label` "
        "drew them",
        False,
    )


class Columns(Settings):
    id: Text | None = setting("A name for each row", None)
    image: Text | None = setting("The image's path", None)
    text: Text | None = setting("The text", None)
    label: Text | None = setting("The class", None)
    split: Text | None = setting("`train`, `val` or `test`", None)
    group: Text | None = setting("What must stay in one split, such as a product or patient", None)
