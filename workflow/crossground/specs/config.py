"""The whole config, once it is merged over config/config.yaml, which holds these keys' defaults."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, JsonValue, model_validator

from crossground.specs.catalogue import ROLES, find_part, parse_settings
from crossground.specs.named_parts import Grids, NameIn, SettingsIn
from crossground.specs.part_settings import (
    DatasetSettings,
    EncoderSettings,
    Grid,
    TrainingSettings,
)
from crossground.specs.parts import EncoderPart, LocalizerPart, Part, Role
from crossground.specs.settings import (
    Choices,
    Count,
    Distinct,
    Name,
    NotNegative,
    Positive,
    Settings,
    Text,
    Values,
    Whole,
    setting,
    unknown,
)


def _known_device(name: str) -> str:
    if not re.fullmatch("auto|cpu|mps|cuda(:(0|[1-9][0-9]*))?", name):
        raise ValueError(unknown("value", name, ["auto", "cpu", "mps", "cuda", "cuda:1"]))
    return name


Device = Annotated[str, AfterValidator(_known_device)]
Precision = Literal["auto", "float32", "bfloat16", "float16", "int8"]
Address = Annotated[str, Field(pattern="^(https?|file):")]
DownloadName = Annotated[str, Field(pattern=r"^[\w-]+/[\w-][\w.-]*$")]
AblationName = Annotated[str, Field(pattern="^[a-z0-9_]+$")]


class Generated(Settings):
    seed: Whole = setting("The random seed of the drawings")
    images_per_class: Count = setting("How many pictures of each class to draw for retrieval", ge=6)
    scenes: Count = setting("How many scenes to draw for localization", ge=20)


class Experiment(Settings):
    dataset: Name = setting("An entry of `datasets`. Its format decides the track")
    features: Values[Name] = setting("Entries of `features`, or `published` for ready ones")


class Download(Settings):
    urls: Values[Address] = setting("Mirrors, in the order in which to try them")
    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")] | None = setting(
        "The checksum that the file must have", None
    )
    notice: str | None = setting("A text to show before the download starts", None)


def spell_out_towers(parts: dict[str, Any]) -> dict[str, Any]:
    """`dual: MODEL` stands for that model's two towers."""
    others = {key: part for key, part in parts.items() if key != "dual"}
    return others | {role: {"kind": "dual", "model": parts["dual"]} for role in ("images", "texts")}


class FeatureSet(Settings):
    images: Annotated[EncoderSettings, SettingsIn("images")] | None = None
    texts: Annotated[EncoderSettings, SettingsIn("texts")] | None = None
    proposals: Annotated[EncoderSettings, SettingsIn("proposals")] | None = None
    regions: Annotated[EncoderSettings, SettingsIn("regions")] | None = None
    phrases: Annotated[EncoderSettings, SettingsIn("phrases")] | None = None
    localizer: Annotated[TrainingSettings, SettingsIn("localizer")] | None = None

    @model_validator(mode="before")
    @classmethod
    def _both_towers(cls, given: Any) -> Any:
        return spell_out_towers(given) if isinstance(given, dict) and "dual" in given else given

    def encoders(self, roles: tuple[Role, ...] = ROLES) -> dict[Role, EncoderSettings]:
        return {role: encoder for role in roles if (encoder := getattr(self, role))}

    def record(self, role: Role) -> EncoderPart:
        return find_part(role, self.encoders()[role].kind)

    def localizer_record(self) -> LocalizerPart:
        assert self.localizer
        return find_part("localizer", self.localizer.kind)

    def shares_space(self, first: Role, second: Role) -> bool:
        """Whether the two encoders are towers of one model."""
        spaces = {
            (self.record(role).space, getattr(self.encoders()[role], "model", None))
            for role in (first, second)
        }
        return len(spaces) == 1 and self.record(first).space is not None

    def ablated(self, changes: dict[str, JsonValue]) -> TrainingSettings:
        assert self.localizer
        settings: TrainingSettings = parse_settings("localizer", self.localizer.as_dict() | changes)
        return settings


class HumanStudy(Settings):
    dataset: Name = setting(
        "The data set whose pairs people rate in [the human study](human-study.md)"
    )
    features: Name = setting("The feature set whose scores are compared with the ratings")
    ratings: Distinct[Text] = setting("The raters' files")


class Retrieval(Settings):
    seeds: Choices[Whole] = setting(
        "The random seeds. Each gives its own split, topic model and sample of negatives"
    )
    matchers: Choices[Annotated[str, NameIn("matchers")]] | None = setting(
        "The matchers to run. By default, [those that suit the data](methods.md#which-methods-run)"
    )
    rerankers: Distinct[Annotated[str, NameIn("rerankers")]] | None = setting(
        "The re-rankers to run. By default, those that suit the data"
    )
    baseline: Annotated[str, Field(pattern=r"^\w+(/\w+)?$")] | None = setting(
        "What every ranking is compared with: `MATCHER` or `MATCHER/RERANKER`. In a run without "
        "it, that is the zero-shot model, or else the first matcher"
    )
    tuners: Distinct[Annotated[str, NameIn("tuners")]] | None = setting(
        "The ways to [fine-tune the image encoder](classify.md#fine-tuning-the-encoder) that "
        "validation may choose. By default, all that suit the machine if the pictures have classes "
        "and no texts"
    )
    most_tuned_images: Count = setting(
        "The largest number of pictures on which the encoder is fine-tuned, since the tokens of "
        "each one are stored"
    )
    relevance: Literal["pair", "class"] | None = setting(
        "What a query should find: its own partner (`pair`), or anything of its `class`. "
        "By default, `class` where there are labels"
    )
    keep_recall: bool = setting(
        "With `class`, choose only among rankings that find the partner as often as the zero-shot "
        "model does"
    )
    folds: Count = setting(
        "The number of folds for cross-validation inside the training split", ge=2
    )
    grids: Annotated[dict[str, Grid], Grids()] = setting(
        "For a matcher or a re-ranker, the values to try of each setting"
    )
    extra_captions: Whole | None = setting(
        "How many further captions of each image a pretrained encoder reads; `null` for all"
    )
    image_specificity: Literal[True, False, "if_installed"] = setting(
        "Whether to run the image-specificity comparison. `if_installed` runs it only where "
        "WordNet needs no download"
    )
    wordnet: Text | None = setting("WordNet's folder")
    human_study: HumanStudy | None = setting(
        "The settings of the human study; `null` leaves it out"
    )

    def grid_of(self, part: Part) -> Grid:
        grid = self.grids.get(part.name)
        given = grid.model_dump(exclude_unset=True) if grid else {}
        return part.settings.model_validate(given)  # type: ignore[return-value]


class Detector(Settings):
    """For data in which every instance of some classes has a box."""

    steps: Count = setting("The number of training steps, each on one picture")
    epochs: Count = setting("The least number of passes over the pictures, which may add steps")
    learning_rate: Positive = setting("AdamW's learning rate, which falls to zero")


class Localization(Settings):
    solver: Annotated[str, NameIn("solvers")] = setting(
        "The solver that makes the test predictions"
    )
    baseline: Text | None = setting(
        "A method that every other is compared with, beside the stages before it"
    )
    top_k: Count = setting("How many of each phrase's best regions a relation sees")
    lambdas: Values[NotNegative] = setting("The relations' weights to try on validation")
    seeds: Choices[Whole] | None = setting(
        "Several seeds in place of `seed`. A model is trained for each, to measure the noise of "
        "training. "
        "The first is exported"
    )
    grouping: Literal["none", "annotated_chains"] = setting(
        "`annotated_chains` gives coreferent phrases one box. That reads the test annotation, and "
        "result rows say so"
    )
    corenlp: Text | None = setting(
        "A folder with CoreNLP's `coref` output for each caption, as "
        "`<image id>_<sentence>.txt.json`; it replaces our resolver"
    )
    ablations: dict[str, dict[AblationName, dict[str, JsonValue]] | None] = setting(
        "Under `<features>.<name>`, localizer settings to change. Each adds the methods "
        "`bipartite_<name>` and `structured_<name>`"
    )
    detector: Detector = setting("How a detector is trained on [named boxes](boxes.md)")
    checkpoint_every: Count = setting("Training steps between checkpoints")


class Config(Settings):
    name: Name = setting(
        "The run writes to `results/<name>/`. A config file without one gives its own name"
    )
    experiments: Values[Experiment] = setting("The data sets to run, each with its feature sets")
    plugins: Distinct[Text] = setting("Python files that hold [your own parts](extending.md)")
    data_dir: Text | None = setting("A folder of [local copies](data.md)")
    resources_dir: Text = setting("Where downloads and models go")
    feature_store: Text | None = setting("Where [encoded features](store.md) are kept")
    device: Device = setting(
        "Where networks run: `auto`, `cpu`, `mps`, `cuda`, or one card such as `cuda:1`"
    )
    precision: Precision = setting("[For the encoders](store.md#precision)")
    gpu_partition: Text | None = setting("The Slurm partition for jobs that ask for a GPU")
    batch_size: Count = setting("Images in a forward pass")
    threads: Count = setting("Threads of a numerical job; see [scale](scale.md)")
    long_job_threads: Count = setting(
        "Threads of [the few long jobs](full-run.md#cores-and-memory) that have no GPU, whatever "
        "`--cores` is",
        8,
    )
    seed: Whole = setting("The random seed for training a localizer")
    max_unpacked_gb: Positive = setting("The largest size, in GB, that one archive may unpack to")
    generated: Generated | None = setting("Draws the demo's data in place of every download")
    downloads: dict[DownloadName, Download] = setting("Each file that a run may fetch")
    datasets: dict[Name, Annotated[DatasetSettings, SettingsIn("formats")]]
    features: dict[Name, FeatureSet]
    retrieval: Retrieval
    localization: Localization
