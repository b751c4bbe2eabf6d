from crossground.pipeline.jobs.job import job
from crossground.pipeline.jobs.reading import read_and_watch
from crossground.store.shards import write_shard

with job(globals()) as rule:
    tables = read_and_watch(rule, "published")
    tables.write(rule.output.images, rule.output.texts)
    images, texts = (tables.vectors[name].astype("float32") for name in ("images", "texts"))
    write_shard(rule.output.image_vectors, list(tables.images["id"]), {"vectors": images})
    write_shard(rule.output.text_vectors, list(tables.texts["id"]), {"vectors": texts})
