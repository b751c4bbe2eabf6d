from crossground.localization.language.phrase_finder import fit_phrase_finder, span_f1
from crossground.pipeline.job import job
from crossground.store.arrays import write_arrays
from crossground.store.tables import read_table

with job(globals()) as rule:
    weights = fit_phrase_finder(read_table(rule.input.corpus), rule.params.seed)
    sentences = read_table(rule.input.sentences).merge(read_table(rule.input.images), on="image_id")
    f1 = span_f1(sentences[sentences["split"] == "val"], weights)
    print(f"F1 on validation: {f1:.4f}")
    write_arrays(rule.output[0], {"weights": weights}, validation_f1=f1)
