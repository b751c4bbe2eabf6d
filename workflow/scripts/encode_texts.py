import numpy as np

from crossground.encoders.for_rule import encoder_for, rows_for
from crossground.encoders.text_extraction import texts_to_encode
from crossground.job import job
from crossground.shards import write_shard
from crossground.storage import read_table

with job(globals()) as rule:
    texts = rows_for(
        rule, texts_to_encode(read_table(rule.input.texts), rule.params.extra_captions)
    )
    encoder = encoder_for(rule, "texts", rule.config["device"])
    vectors = encoder.encode(list(texts["text"])) if len(texts) else np.empty((0, 0))
    write_shard(rule.output[0], list(texts["id"]), {"vectors": vectors})
