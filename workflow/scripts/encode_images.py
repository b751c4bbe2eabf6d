from crossground.encoders.for_rule import encoder_for, rows_for
from crossground.encoders.image_extraction import encode_images
from crossground.job import job
from crossground.shards import write_shard
from crossground.storage import read_table

with job(globals()) as rule:
    images, device = rows_for(rule, read_table(rule.input.images)), rule.config["device"]
    encoder = encoder_for(rule, "images", device)
    vectors = encode_images(encoder, list(images["path"]), device, rule.config["batch_size"])
    write_shard(rule.output[0], list(images["id"]), {"vectors": vectors})
