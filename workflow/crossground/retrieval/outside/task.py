"""One split of a retrieval data set, as a task that any system can answer."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crossground.data import answers as common
from crossground.data.answers import Judged
from crossground.data.splitting.sample_splits import ids_in
from crossground.data.tables import RetrievalTables, noted_splits
from crossground.errors import InputError, show_notice
from crossground.retrieval.classes import rows_by_class
from crossground.retrieval.collection import DIRECTIONS, Collection
from crossground.retrieval.evaluation.queries import rank_queries
from crossground.retrieval.loading import SampleFiles, VectorsById, collection_of
from crossground.retrieval.matchers.base import Matcher
from crossground.retrieval.matchers.zero_shot import ZeroShot
from crossground.retrieval.outside import matching
from crossground.retrieval.outside.answers import (
    NOUNS,
    Answers,
    NamedVectors,
    VectorAnswers,
    array_answers,
)
from crossground.retrieval.outside.trec import TrecAnswers, trec_id
from crossground.retrieval.rerankers.base import Gallery
from crossground.specs.catalogue import find_part
from crossground.specs.config import Retrieval
from crossground.specs.parts import BASELINE, Relevance, RerankerPart
from crossground.store.shards import Shards
from crossground.store.tables import read_table

ARRAY_SUFFIXES = (".npz", ".npy", ".mat")
MAX_QRELS = 10_000_000  # lines; with a few large classes they grow as the square of the samples
CUT = (
    "No query lists more than {:,} of the {:,} test {}s. The rest count as missed, so its mAP "
    "cannot be compared with that of a whole ranking."
)
UNTUNED = (
    "The re-ranker has its default settings. To have them tuned, also score the training samples "
    "against each other, in both directions."
)


class RetrievalTask:
    """`files` names the tables and the split. Its vectors are the ready features, if any."""

    def __init__(
        self, files: SampleFiles, seed: int, relevance: Relevance | None, settings: Retrieval
    ) -> None:
        self.files, self.seed, self.settings = files, seed, settings
        self.tables = RetrievalTables.read(files.images, files.texts)
        self.has_classes = bool(self.tables.images["label"].notna().any())
        self.relevance: Relevance = relevance or ("class" if self.has_classes else "pair")
        if self.relevance == "class" and not self.has_classes:
            raise InputError("The data set has no labels, which the relevance `class` needs.")
        if self.relevance == "pair" and self.tables.texts["image_id"].isna().all():
            raise InputError("The data set has no pairs, which the relevance `pair` needs.")
        self.ids = {name: pd.Index(getattr(self.tables, name)["id"]) for name in NOUNS}
        self.places = [
            NamedVectors(ids, np.arange(len(ids), dtype=float)[:, None])
            for ids in self.ids.values()
        ]
        self.test = self._collection(self.places, "test")

    def judge(
        self, given: Path | Mapping[str, Any], reranker: str | None, direction: str | None
    ) -> Judged:
        """Returns a row for each test query, as a run's predictions have it."""
        if isinstance(given, Path) and given.suffix.lower() not in ARRAY_SUFFIXES:
            answers: Answers = TrecAnswers(given, self.ids, direction)
        else:
            answers = array_answers(given, self.ids)
        source = given if isinstance(given, Path) else "The input"
        missing = {name: self._unlisted(answers, self.test, name) for name in NOUNS}
        directions = [way for way in answers.directions if direction in (None, way)]
        if not directions or any(len(missing[n]) == len(self.test.samples(n)) for n in NOUNS):
            raise common.nothing_answered(
                source, answers.given, [*self.test.images.ids, *self.test.texts.ids]
            )
        notes = list(answers.notes)
        for name, noun in NOUNS.items():
            notes += common.missing_notes(missing[name], f"test {noun}")
        if isinstance(answers, TrecAnswers):
            notes += self._cut_notes(answers, directions)
        if len(directions) == 1 and not direction:
            notes.append(f"It has answers for only one direction, {directions[0]}.")
        part = find_part("rerankers", reranker or BASELINE)
        if part.needs_classes and not self.has_classes:
            raise InputError(f"The data set has no labels, which {part.name} needs.")
        splits = noted_splits(self.files.split)
        gallery_noise = not (splits and splits.published)
        frames = [
            rank_queries(gallery, test, [(part, point)], gallery_noise, self.tables.folds, True)
            for gallery, test, point in self._rankings(answers, part, directions, notes)
        ]
        return Judged(pd.concat(frames, ignore_index=True).assign(seed=self.seed), notes)

    def write(self, folder: Path, project: Path) -> None:
        """Writes the test samples, which are both queries and gallery, and the training ones."""
        split = read_table(self.files.split)
        for name, columns in (("images", ["path"]), ("texts", ["text"])):
            table = getattr(self.tables, name)
            tested = table[table["id"].isin(self.test.samples(name).ids)]
            common.write_lines(folder / f"{name}.jsonl", tested[["id", *columns]], project)
            training = table[table["id"].isin(ids_in(split, name, "train"))]
            truth = ["label", "image_id"] if name == "texts" else ["label"]
            common.write_lines(
                folder / f"train_{name}.jsonl", training[["id", *columns, *truth]], project
            )
        if self.files.image_vectors:
            features: dict[str, Any] = {}
            for name, noun in NOUNS.items():
                features[f"{noun}_ids"] = self.ids[name].to_numpy(str)
                shards = Shards(getattr(self.files, f"{noun}_vectors"))
                features[f"{noun}_vectors"] = shards.matrix(self.ids[name])
            np.savez(folder / "features.npz", **features)
        self._write_qrels(folder / "qrels.txt")

    def _cut_notes(self, answers: TrecAnswers, directions: list[str]) -> Iterator[str]:
        """A system loses to its own whole ranking once its lists are cut, so that is said."""
        for way in directions:
            queries, items = (
                self.test.samples(name).vectors[:, 0].astype(int) for name in DIRECTIONS[way]
            )
            if (longest := answers.longest_list(way, queries, items)) < len(items):
                yield CUT.format(longest, len(items), NOUNS[DIRECTIONS[way][1]])

    def _write_qrels(self, path: Path) -> None:
        key, answers = "labels" if self.relevance == "class" else "groups", []
        for direction, modalities in DIRECTIONS.items():
            queries, items = map(self.test.samples, modalities)
            relevant = rows_by_class(getattr(items, key))
            names = np.array([trec_id(item) for item in items.ids])
            wanted = {label: names[rows] for label, rows in relevant.items()}
            answers += [
                (f"{direction}:{trec_id(query)}", wanted.get(label, ()))
                for query, label in zip(queries.ids, getattr(queries, key), strict=True)
            ]
        if sum(len(items) for _, items in answers) > MAX_QRELS:
            show_notice(f"{path.name} is left out, since it would have over {MAX_QRELS:,} lines.")
            return
        with path.open("w", encoding="utf-8") as file:
            file.writelines(f"{query} 0 {item} 1\n" for query, items in answers for item in items)

    def _rankings(
        self, answers: Answers, part: RerankerPart, directions: list[str], notes: list[str]
    ) -> Iterator[tuple[Gallery, Collection, dict[str, Any]]]:
        """Yields each direction's gallery, with the test samples and the re-ranker's settings."""
        training, test = self._collection(self.places, "train"), self.test
        kind: type[Matcher] = matching.LookUp.of(answers, {})
        gallery_kind: type[Gallery] = matching.GalleryWithoutVectors
        tunable = part.name != BASELINE
        if tunable and isinstance(answers, VectorAnswers):
            self._require_vectors(answers, training)
            vectors = list(answers.vectors.values())
            training, test = (self._collection(vectors, key, True) for key in ("train", "test"))
            kind, gallery_kind = ZeroShot, Gallery
        elif tunable:
            spans = {way: self._span(answers, way, training) for way in answers.directions}
            kind = matching.LookUp.of(answers, spans)
            tunable = all(
                way in spans and matching.span_of(answers, way, *map(training.samples, modalities))
                for way, modalities in DIRECTIONS.items()
            )
            if not tunable:
                notes.append(UNTUNED)
        points = {}
        if tunable:
            points = matching.tuned_points(kind, part, training, self.settings, self.seed)
        matcher = kind().fit_collection(training)
        for way in directions:
            items = test.samples(DIRECTIONS[way][1]).vectors
            yield gallery_kind(items, way, matcher, training, self.seed), test, points.get(way, {})

    def _span(self, answers: Answers, direction: str, training: Collection) -> matching.Span:
        asked, searched = DIRECTIONS[direction]
        gallery = self.test.samples(searched)
        if span := matching.span_of(answers, direction, training.samples(asked), gallery):
            return span
        raise InputError(
            f"A re-ranker learns how the training queries score each item, so give a score for "
            f"every training {NOUNS[asked]} with every test {NOUNS[searched]}."
        )

    def _require_vectors(self, answers: Answers, training: Collection) -> None:
        for name, noun in NOUNS.items():
            lacking = [
                key for part in (training, self.test) for key in self._unlisted(answers, part, name)
            ]
            if lacking:
                raise InputError(
                    "A re-ranker needs the vectors of all training and test samples, and there is "
                    f"none for {common.named(lacking, noun)}."
                )

    def _collection(
        self, vectors: Sequence[VectorsById], part: str, aligned: bool = False
    ) -> Collection:
        return collection_of(self.files, vectors[0], vectors[1], part, aligned, self.relevance)

    @staticmethod
    def _unlisted(answers: Answers, part: Collection, modality: str) -> np.ndarray:
        samples = part.samples(modality)
        return np.asarray(samples.ids[~answers.listed[modality][samples.vectors[:, 0].astype(int)]])
