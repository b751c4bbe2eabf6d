from functools import partial

import numpy as np

from crossground.localization.language.noun_phrases import find_noun_phrases
from crossground.localization.language.phrase_finder import find_phrases, fit_phrase_finder, span_f1
from crossground.pipeline.jobs.job import job
from crossground.store.arrays import write_arrays
from crossground.store.tables import read_table

with job(globals()) as rule:
    weights = fit_phrase_finder(read_table(rule.input.corpus), rule.params.seed)
    sentences = read_table(rule.input.sentences).merge(read_table(rule.input.images), on="image_id")
    validation = sentences[sentences["split"] == "val"]
    columns = np.asfortranarray(weights)  # its transpose is then multiplied without a copy
    f1 = span_f1(validation, partial(find_phrases, weights=columns))
    patterns_f1 = span_f1(validation, find_noun_phrases)
    print(f"F1 on validation: {f1:.4f}; by the built-in patterns, {patterns_f1:.4f}")
    write_arrays(rule.output[0], {"weights": weights}, validation_f1=f1, patterns_f1=patterns_f1)
