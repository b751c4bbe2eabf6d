from crossground.encoders.stored import text_vectors
from crossground.encoders.text_extraction import texts_to_encode
from crossground.pipeline.jobs.encoding import recipe_for, rows_ahead, rows_for
from crossground.pipeline.jobs.job import job
from crossground.store.shards import write_shard
from crossground.store.tables import read_table

with job(globals()) as rule, recipe_for(rule, "texts") as recipe:
    texts = texts_to_encode(read_table(rule.input.texts), rule.params.extra_captions)
    shard_rows, ahead = rows_for(rule, texts), rows_ahead(rule, texts)
    vectors = text_vectors(recipe, list(shard_rows["text"]), ahead["text"])
    write_shard(rule.output[0], list(shard_rows["id"]), {"vectors": vectors})
