from crossground.localization.training.voc_photos import PHOTOS, photo_table
from crossground.pipeline.jobs.job import job
from crossground.specs.catalogue import parse_settings
from crossground.store.place import store_folder
from crossground.store.tables import write_table

with job(globals()) as rule:
    tuning = parse_settings("regions", rule.params.settings).schedule
    table = photo_table(
        list(rule.input), tuning.proposals, store_folder(rule.config["feature_store"])
    )
    write_table(rule.output[0], table, PHOTOS)
