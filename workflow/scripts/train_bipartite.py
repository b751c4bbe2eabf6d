from crossground.localization.examples import Examples, SceneFiles
from crossground.localization.training.checkpoints import Checkpoint
from crossground.localization.training.loop import train
from crossground.localization.training.saving import save_trained
from crossground.localization.training.stages import new_localizer, stage_notes
from crossground.pipeline.jobs.job import device_of, inputs_as, job
from crossground.specs.catalogue import parse_settings
from crossground.store.arrays import read_arrays

with job(globals()) as rule:
    settings = parse_settings("localizer", rule.params.settings)
    seed = rule.params.seed
    every = rule.config["localization"]["checkpoint_every"]
    training, validation = (
        Examples(inputs_as(SceneFiles, rule), s, rule.params.grouping) for s in ("train", "val")
    )
    cca, layout = (
        read_arrays(path)[0] if path else None for path in (rule.input.cca, rule.input.layout)
    )
    model = new_localizer(settings, training, cca, seed, device_of(rule), layout)
    checkpoint = Checkpoint(rule.output[0], every, dict(rule.params), rule.input)
    curve = train(
        model, training, validation, settings, settings.bipartite_epochs, seed, checkpoint
    )
    save_trained(rule.output[0], model, validation, **stage_notes(model, validation, curve))
    checkpoint.discard()
