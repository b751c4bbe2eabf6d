import numpy as np

from crossground.encoders.scene_inputs import pictures_of
from crossground.encoders.stored import proposal_boxes
from crossground.pipeline.jobs.encoding import recipe_for, rows_for
from crossground.pipeline.jobs.job import job
from crossground.store.shards import write_shard
from crossground.store.tables import read_table

with job(globals()) as rule, recipe_for(rule, "proposals") as recipe:
    images = rows_for(rule, read_table(rule.input.images))
    found = proposal_boxes(recipe, pictures_of(images))
    boxes = np.vstack([np.empty((0, 4), np.int32), *found])
    write_shard(rule.output[0], list(images["image_id"]), {"boxes": boxes}, list(map(len, found)))
