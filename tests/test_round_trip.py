"""What a part learns is saved without pickle, or else the part fails by its name."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from crossground.demo.features import write_scene_features
from crossground.encoders.fitting import fit_restorable
from crossground.localization.examples import Examples
from crossground.localization.solvers.problem import MatchingProblem
from crossground.localization.training.saving import save_trained
from crossground.localization.training.stages import new_localizer
from crossground.retrieval.collection import Collection
from crossground.retrieval.evaluation.tuning import tune
from crossground.retrieval.matchers import base
from crossground.specs.catalogue import parse_settings
from crossground.specs.part_settings import Grid
from crossground.store.objects import decoded, encoded
from helpers import read_dataset, refusal, two_views

TRAINING = Collection.from_arrays(*two_views(0), None)


class Mapping(base.Matcher):
    """Maps texts onto images, with weights in the attribute that `kept_in` names."""

    def __init__(self, kept_in="f"):
        self.kept_in = kept_in
        self.f = np.random.default_rng(0).normal(size=(5, 7))  # as a layer starts

    def _fit(self, training, shared):
        images, texts = (samples.vectors for samples in training.pairs())
        setattr(self, self.kept_in, np.linalg.lstsq(texts, images)[0])

    def _embed(self, vectors, modality, direction):
        return base.unit(vectors @ getattr(self, self.kept_in) if modality == "texts" else vectors)


@pytest.fixture
def save(tmp_path, monkeypatch):
    def saved(matcher, module="plugin"):
        part = SimpleNamespace(load=lambda: type(matcher), module=module)
        monkeypatch.setattr(base, "find_part", lambda *_: part)
        base.save_matcher(tmp_path / "m", "mapping", matcher)
        base.check_saved(tmp_path / "m", "mapping", matcher, TRAINING)
        return base.load_matcher(tmp_path / "m")

    return saved


def test_a_matcher_must_score_the_same_when_it_is_loaded(save):
    save(Mapping("weights_").fit_collection(TRAINING))
    untrained = refusal(save, Mapping("f").fit_collection(TRAINING))
    assert "The matcher 'mapping' answers differently" in untrained and "`f`" in untrained
    lacking = refusal(save, Mapping("g").fit_collection(TRAINING))
    assert "The matcher 'mapping' fails once" in lacking and "`g`" in lacking


def test_what_cannot_be_saved_is_named(save):
    matcher = Mapping("weights_").fit_collection(TRAINING)
    matcher.layers_ = {"first": object()}
    assert (
        "'mapping' cannot save `layers_`, which is or holds an object of the type object"
        in refusal(save, matcher)
    )


class Gated(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.gate, self.activation = torch.nn.Parameter(torch.rand(width)), torch.nn.functional.gelu
        layers = torch.nn.BatchNorm1d(width), torch.nn.Dropout(), torch.nn.Linear(width, 7)
        self.layers = torch.nn.Sequential(*layers)

    def forward(self, rows):
        return self.activation(self.layers(rows * self.gate))


class Mixed(base.Matcher):
    """Has a network for the images, and estimators for the texts."""

    def _fit(self, training, shared):
        torch.manual_seed(self.seed)
        images, texts = (samples.vectors for samples in training.pairs())
        self.networks_ = {"images": Gated(7)}
        self.networks_["images"](torch.tensor(images).float())  # moves the running means
        forest = RandomForestRegressor(2, random_state=self.seed)
        models = make_pipeline(StandardScaler(), Ridge()), forest
        self.models_ = [model.fit(texts, images) for model in models]

    def _embed(self, vectors, modality, direction):
        if modality == "texts":
            return sum(model.predict(vectors) for model in self.models_)
        return self.networks_[modality](torch.tensor(vectors).float()).numpy(force=True)


def test_networks_and_estimators_come_back_and_follow_the_seed(save):
    rows = TRAINING.images.vectors, TRAINING.texts.vectors
    first, again, other = (Mixed.using(seed, "cpu")().fit(*rows) for seed in (3, 3, 4))
    assert np.array_equal(save(first).similarity(*rows), again.similarity(*rows))
    assert not np.allclose(first.similarity(*rows), other.similarity(*rows))
    assert "only a plug-in may keep" in refusal(save, first, "crossground.retrieval.matchers.cca")


def test_a_stored_object_names_nothing_but_modules_and_estimators():
    arrays = {}
    stored = encoded(FunctionTransformer(np.load), arrays)
    assert "numpy.load is not a class" in refusal(decoded, stored, arrays)
    for name in ("pathlib:Path", "torch.nn.modules.module:OrderedDict"):
        assert "is not a class" in refusal(decoded, {"module": [name, {"dict": []}]}, {})


def test_tuning_stops_at_the_first_matcher_that_cannot_be_saved(save):
    fits = []

    class Unsaved(Mapping):
        def _fit(self, training, shared):
            fits.append(super()._fit(training, shared))

    message = refusal(tune, Unsaved, TRAINING, Grid(), 3, 0, check=lambda fitted, _: save(fitted))
    assert "answers differently" in message and len(fits) == 1


class Lengths:
    def __init__(self, returns_state):
        self.returns_state, self.mean = returns_state, 0

    def fit(self, texts, *_):
        self.mean = np.mean(list(map(len, texts)))
        return {"mean": self.mean} if self.returns_state else {}, {}

    def restore(self, arrays, notes):
        self.mean = arrays.get("mean", self.mean)

    def encode(self, texts, spans=None):
        return np.array([[len(text) - self.mean] for text in texts])


@pytest.mark.parametrize("role", ["texts", "phrases"])
def test_a_fitted_encoder_must_return_all_that_it_learned(role):
    part, arguments = SimpleNamespace(name="lengths", role=role, network=False), (["a", "abc"], 0)
    assert fit_restorable(lambda: Lengths(True), part, arguments) == ({"mean": 2}, {})
    message = refusal(fit_restorable, lambda: Lengths(False), part, arguments)
    assert "The encoder 'lengths' answers differently" in message


def test_a_localizer_must_score_the_same_when_it_is_loaded(corpus, tmp_path):
    tables = read_dataset([corpus / "flickr30k"], {"format": "flickr30k"})
    validation = Examples(write_scene_features(tables, tmp_path), "val")
    for kind in ("linear", "contextual"):
        model = new_localizer(
            parse_settings("localizer", {"kind": kind}), validation, None, 0, "cpu"
        )
        model.relation_weight = 1.0
        save_trained(tmp_path / "model", model, validation)
    score = model.score  # what follows is learned, but is no part of the state_dict
    model.score = lambda *given: [
        scored._replace(problem=MatchingProblem(2 * scored.problem.weights))
        for scored in score(*given)
    ]
    message = refusal(save_trained, tmp_path / "model", model, validation)
    assert "The localizer 'contextual' answers differently" in message
