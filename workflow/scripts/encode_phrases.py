from crossground.encoders.phrase_extraction import write_phrase_vectors
from crossground.pipeline.jobs.encoding import recipe_for, watch_packs
from crossground.pipeline.jobs.job import job
from crossground.store.tables import read_table

with job(globals()) as rule, recipe_for(rule, "phrases", rule.input.encoder) as recipe:
    places = write_phrase_vectors(rule.output[0], recipe, read_table(rule.input.sentences))
    watch_packs(rule, recipe, places)
