from crossground.localization.examples import Examples, SceneFiles
from crossground.localization.models.base import save_localizer
from crossground.localization.training.checkpoints import Checkpoint
from crossground.localization.training.loop import train
from crossground.localization.training.stages import new_localizer
from crossground.pipeline.job import device_of, inputs_as, job
from crossground.specs.catalogue import parse_settings
from crossground.store.arrays import read_arrays

with job(globals()) as rule:
    settings, seed = parse_settings("localizer", rule.params.settings), rule.params.seed
    every = rule.config["localization"]["checkpoint_every"]
    training, validation = (
        Examples(inputs_as(SceneFiles, rule), s, rule.params.grouping) for s in ("train", "val")
    )
    cca = read_arrays(rule.input.cca)[0] if rule.input.cca else None
    model = new_localizer(settings, training, cca, seed, device_of(rule))
    checkpoint = Checkpoint(rule.output[0], every, dict(rule.params), rule.input)
    curve = train(
        model, training, validation, settings, settings.bipartite_epochs, seed, checkpoint
    )
    save_localizer(rule.output[0], model, curve=curve)
    checkpoint.discard()
