from crossground.encoders.scene_inputs import with_boxes, write_region_shard
from crossground.encoders.stored import region_places
from crossground.pipeline.jobs.encoding import recipe_for, rows_ahead, rows_for, watch_packs
from crossground.pipeline.jobs.job import job
from crossground.store.shards import Shards
from crossground.store.tables import read_table

with job(globals()) as rule, recipe_for(rule, "regions") as recipe:
    images, phrases = read_table(rule.input.images), read_table(rule.input.phrases)
    proposals = Shards(rule.input.proposals) if rule.input.proposals else None
    shard, ahead = rows_for(rule, images), rows_ahead(rule, images)
    pictures = list(with_boxes(shard, phrases, proposals))
    further = with_boxes(ahead, phrases, proposals)
    places = region_places(recipe, pictures, rule.config["batch_size"], further)
    write_region_shard(rule.output[0], shard, pictures, places)
    watch_packs(rule, recipe, places)
