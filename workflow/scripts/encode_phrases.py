from crossground.encoders.for_rule import recipe_for, watch_packs
from crossground.encoders.phrase_extraction import write_phrase_vectors
from crossground.job import job
from crossground.storage import read_table

with job(globals()) as rule, recipe_for(rule, "phrases", rule.input.encoder) as recipe:
    places = write_phrase_vectors(rule.output[0], recipe, read_table(rule.input.sentences))
    watch_packs(rule, recipe, places)
