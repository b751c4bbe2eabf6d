from crossground.encoders.stored import text_vectors
from crossground.encoders.text_extraction import training_documents
from crossground.pipeline.jobs.encoding import recipe_for
from crossground.pipeline.jobs.job import job
from crossground.store.arrays import write_arrays
from crossground.store.shards import write_shard
from crossground.store.tables import read_table

with job(globals()) as rule, recipe_for(rule, "texts", rule.output.model) as recipe:
    texts = read_table(rule.input.texts)
    documents = training_documents(texts, read_table(rule.input.split))
    arrays, notes = recipe.fit(documents, int(rule.wildcards.seed))
    write_arrays(rule.output.model, arrays, **notes)
    primary = texts[texts["primary"]]
    vectors = text_vectors(recipe, list(primary["text"]))
    write_shard(rule.output.vectors, list(primary["id"]), {"vectors": vectors})
