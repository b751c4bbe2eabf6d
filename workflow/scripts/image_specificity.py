from functools import partial

import pandas as pd

from crossground.pipeline.jobs.job import job
from crossground.retrieval.evaluation.queries import QUERIES
from crossground.retrieval.studies.image_specificity import (
    SCORES,
    SentenceSimilarity,
    image_specificity,
    rank_by_captions,
)
from crossground.retrieval.studies.wordnet import open_wordnet, word_similarities
from crossground.store.tables import read_table, write_table

with job(globals()) as rule:
    texts, wordnet = read_table(rule.input.texts), open_wordnet(rule.input.wordnet)
    similarity = SentenceSimilarity(list(texts["text"]), partial(word_similarities, wordnet))
    write_table(
        rule.output.scores, image_specificity(texts, similarity).assign(**rule.wildcards), SCORES
    )
    queries = pd.concat(
        rank_by_captions(texts, read_table(split), similarity, seed)
        for seed, split in zip(rule.params.seeds, rule.input.splits, strict=True)
    )
    write_table(rule.output.queries, queries.assign(**rule.wildcards), QUERIES)
