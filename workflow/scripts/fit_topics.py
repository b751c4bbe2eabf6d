from crossground.encoders.for_rule import encoder_for
from crossground.encoders.text_extraction import training_documents
from crossground.job import job
from crossground.shards import write_shard
from crossground.storage import read_table, write_arrays

with job(globals()) as rule:
    texts, encoder = read_table(rule.input.texts), encoder_for(rule, "texts")
    documents = training_documents(texts, read_table(rule.input.split))
    arrays, notes = encoder.fit(documents, int(rule.wildcards.seed))
    write_arrays(rule.output.model, arrays, **notes)
    primary = texts[texts["primary"]]
    vectors = encoder.encode(list(primary["text"]))
    write_shard(rule.output.vectors, list(primary["id"]), {"vectors": vectors})
