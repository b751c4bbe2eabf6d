import numpy as np

from crossground.encoders.for_rule import encoder_for, rows_for
from crossground.images import load_image
from crossground.job import job
from crossground.progress import progress
from crossground.shards import write_shard
from crossground.storage import read_table

with job(globals()) as rule:
    images, proposer = rows_for(rule, read_table(rule.input.images)), encoder_for(rule, "proposals")
    found = [
        proposer.propose(load_image(image.path, (image.width, image.height)), image.image_id)
        for image in progress(images.itertuples(), "Proposals", len(images))
    ]
    boxes = np.vstack([np.empty((0, 4), np.int32), *found])
    write_shard(rule.output[0], list(images["image_id"]), {"boxes": boxes}, list(map(len, found)))
