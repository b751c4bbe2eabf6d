from crossground.encoders.for_rule import encoder_for, rows_for
from crossground.encoders.region_extraction import write_region_shard
from crossground.job import job
from crossground.shards import Shards
from crossground.storage import read_table

with job(globals()) as rule:
    write_region_shard(
        rule.output[0],
        encoder_for(rule, "regions", rule.config["device"]),
        rows_for(rule, read_table(rule.input.images)),
        read_table(rule.input.phrases),
        Shards(rule.input.proposals) if rule.input.proposals else None,
        rule.config["device"],
        rule.config["batch_size"],
    )
