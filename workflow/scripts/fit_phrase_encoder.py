from crossground.encoders.phrase_extraction import phrase_texts
from crossground.pipeline.jobs.encoding import recipe_for
from crossground.pipeline.jobs.job import job
from crossground.store.arrays import write_arrays
from crossground.store.tables import read_table

with job(globals()) as rule, recipe_for(rule, "phrases") as recipe:
    corpus = read_table(rule.input.corpus)
    arrays, notes = recipe.fit(list(corpus["text"]), phrase_texts(corpus), rule.params.seed)
    write_arrays(rule.output[0], arrays, **notes)
