"""Chooses a model for each job on classes by cross-validation, and tests what it chose."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from crossground.data.class_names import WORDINGS
from crossground.retrieval.classes import sample_rows
from crossground.retrieval.classifiers.class_fitting import Fitted, Fold, fit_class_model
from crossground.retrieval.classifiers.class_model import ClassJobs, ClassModel, name_directions
from crossground.retrieval.collection import Collection, Samples
from crossground.retrieval.evaluation.class_jobs import (
    NONE,
    Pictures,
    answers,
    name_precisions,
    photo_precisions,
)
from crossground.store.arrays import Arrays

ZERO_SHOT, TRAINED = "zero_shot", "trained"  # a tuned model goes by its tuner's name
MOST_HELD_OUT = 2000  # pictures of one fold
SEARCH_JOBS = ("by_name", "by_photo")

Scorer = Callable[[ClassModel | None, Pictures], np.ndarray]


class TunedVectors(NamedTuple):
    """What a tuner made of one split.

    Attributes:
        weights: Those that were tuned on all the training pictures.
        training, test: The pictures' rows under these, as a `TunedRecipe` gives them.
        folds: Folds x training pictures x columns: their rows when tuned without each fold.
    """

    weights: Arrays
    training: np.ndarray
    test: np.ndarray
    folds: np.ndarray


class Chosen(NamedTuple):
    """`models` has the name of each job's model, and `validation` every candidate's score."""

    jobs: ClassJobs
    models: dict[str, str]
    validation: dict[str, dict[str, float]]


def held_out_rows(training: Samples, count: int, seed: int) -> list[np.ndarray]:
    """The rows of each fold. A class always keeps a picture outside it, so there may be none."""
    numbered = replace(training, vectors=training.vectors[:, :0], ids=np.arange(len(training)))
    folds = []
    for rest, held in Collection(numbered, numbered, numbered[:0]).folds(count, seed):
        needed = held.images.split_groups[~np.isin(held.images.labels, rest.images.labels)]
        groups = np.setdiff1d(held.images.split_groups, needed)
        groups = groups[sample_rows(len(groups), MOST_HELD_OUT, seed)]
        folds.append(held.images.ids[np.isin(held.images.split_groups, groups)])
    return [rows for rows in folds if len(rows)]


@dataclass
class ClassTask:
    """One split's training pictures, and the classes' names.

    Attributes:
        spellings: Each label's name, in the labels' order.
        worded: The vectors of each name's `wordings`, C x wordings x d; None if the texts do not
            share the pictures' space, and so there is no zero-shot classifier.
        folds: From `held_out_rows`.
    """

    training: Samples
    spellings: Mapping[str, str]
    worded: np.ndarray | None
    folds: Sequence[np.ndarray]

    @cached_property
    def names(self) -> list[str]:
        return list(self.spellings.values())

    def pictures(self, samples: Samples) -> Pictures:
        classes = np.searchsorted(np.array(list(self.spellings)), samples.labels)
        return Pictures(samples.vectors, classes, samples.split_groups)

    def choose(self, tuned: Mapping[str, TunedVectors]) -> Chosen:
        """Training must beat the zero-shot model at a job. Where nothing can be held out it is
        taken to, since the names are part of what is trained."""
        frozen = self._fit(self.training.vectors, [self.training.vectors] * len(self.folds))
        validation = {"classify": {}, "by_photo": self._validated(photo_precisions, frozen)}
        if self.worded is not None:
            validation["by_name"] = self._validated(self._name_values, frozen)
        models = {job: _better(scores) for job, scores in validation.items()}

        fitted = {TRAINED: frozen} | {
            name: self._fit(vectors.training, vectors.folds) for name, vectors in tuned.items()
        }
        losses = {TRAINED: 0.0}
        for name, candidate in fitted.items() if self.folds else ():
            by_fold = (
                tuned[name].folds if name in tuned else [self.training.vectors] * len(self.folds)
            )
            validation["classify"][name], losses[name] = self._classified(candidate, by_fold)
        # A few pictures decide the accuracy, so the likelihood chooses among the trained models.
        best = min(losses, key=losses.__getitem__)
        classifier = fitted[best].model
        if self.folds and self._zero_shot:
            held = self._training.at(np.concatenate(self.folds))
            accuracy = float(np.mean(answers(self._zero_shot, held.vectors, False) == held.classes))
            validation["classify"][ZERO_SHOT] = accuracy
            if accuracy >= validation["classify"][best]:
                # The training pictures still say best what is none of these.
                best, centres, boundary = ZERO_SHOT, frozen.model.centres, frozen.model.boundary
                classifier = replace(self._zero_shot, centres=centres, boundary=boundary)
        models["classify"] = best
        by_name, by_photo = (
            frozen.model if models.get(job) == TRAINED else None for job in SEARCH_JOBS
        )
        weights = tuned[best].weights if best in tuned else {}
        return Chosen(ClassJobs(classifier, by_name, by_photo, weights), models, validation)

    def test(self, jobs: ClassJobs, test: Samples, classified: np.ndarray) -> pd.DataFrame:
        """A row for each job and picture, with its `value` and the zero-shot `baseline_value`.

        Args:
            classified: The vectors that the classifier takes, which may be tuned ones.
        """
        pictures, names = self.pictures(test), np.array([*self.names, None])
        about = pd.DataFrame({"id": test.ids, "group": test.split_groups})
        about["label"] = names[pictures.classes]
        predicted = answers(jobs.classifier, classified)
        frames = [
            about.assign(job="classify", value=1.0 * (predicted == pictures.classes)).assign(
                predicted=np.where(predicted == NONE, None, names[predicted])
            )
        ]
        if self._zero_shot:
            guessed = answers(self._zero_shot, test.vectors, allow_none=False)
            frames[0]["baseline_value"] = 1.0 * (guessed == pictures.classes)
        rows = pictures.searched()
        scorers: dict[str, Scorer] = {"by_photo": photo_precisions}
        if self.worded is not None:
            scorers["by_name"] = self._name_values
        for job, scorer in scorers.items():
            value, baseline = (
                scorer(model, pictures.at(rows)) for model in (getattr(jobs, job), None)
            )
            frames.append(about.iloc[rows].assign(job=job, value=value, baseline_value=baseline))
        return pd.concat(frames, ignore_index=True).dropna(subset="value")

    @cached_property
    def _training(self) -> Pictures:
        return self.pictures(self.training)

    @cached_property
    def _zero_shot(self) -> ClassModel | None:
        """With all the wordings together or with one, whichever does best on the training set."""
        if self.worded is None:
            return None
        vectors, classes, _ = self._training
        choices = [self.worded, *np.split(self.worded, len(WORDINGS), axis=1)]
        models = [ClassModel.zero_shot(self.names, worded) for worded in choices]
        return max(models, key=lambda model: np.sum(answers(model, vectors, False) == classes))

    @cached_property
    def _best_wording(self) -> int:
        assert self.worded is not None
        gallery = self._training.at(self._training.searched())
        maps = [
            name_precisions(None, gallery, self.names, self.worded, wording).mean()
            for wording in range(len(WORDINGS))
        ]
        return int(np.argmax(maps))

    def _name_values(self, model: ClassModel | None, pictures: Pictures) -> np.ndarray:
        """A trained model must answer every wording. The zero-shot one is given its best."""
        assert self.worded is not None
        asked = range(len(WORDINGS)) if model else [self._best_wording]
        values = [name_precisions(model, pictures, self.names, self.worded, n) for n in asked]
        return np.mean(values, axis=0)

    def _fit(self, vectors: np.ndarray, by_fold: Sequence[np.ndarray] | np.ndarray) -> Fitted:
        directions = None if self.worded is None else name_directions(self.worded)
        folds = [Fold(*pair) for pair in zip(self.folds, by_fold, strict=True)]
        classes, width = self._training.classes, self.training.vectors.shape[1]
        return fit_class_model(vectors, classes, self.names, directions, folds, width)

    def _validated(self, scorer: Scorer, frozen: Fitted) -> dict[str, float]:
        """The mean value of the held-out pictures, without training and with it."""
        scores = {}
        for name, models in ((ZERO_SHOT, [None] * len(self.folds)), (TRAINED, frozen.fold_models)):
            pairs = zip(models, self.folds, strict=True)
            values = np.concatenate(
                [[], *(scorer(m, self._training.at(rows)) for m, rows in pairs)]
            )
            if len(values := values[~np.isnan(values)]):
                scores[name] = float(values.mean())
        return scores

    def _classified(
        self, fitted: Fitted, by_fold: Sequence[np.ndarray] | np.ndarray
    ) -> tuple[float, float]:
        """The accuracy and the log loss of the held-out pictures."""
        folds = zip(fitted.fold_models, by_fold, self.folds, strict=True)
        chances = np.vstack([model.chances(vectors[rows]) for model, vectors, rows in folds])
        true = self._training.classes[np.concatenate(self.folds)]
        loss = -np.log(chances[np.arange(len(true)), true] + 1e-12).mean()
        return float(np.mean(chances.argmax(axis=1) == true)), float(loss)


def _better(scores: Mapping[str, float]) -> str:
    return ZERO_SHOT if scores and scores[ZERO_SHOT] >= round(scores[TRAINED], 9) else TRAINED
