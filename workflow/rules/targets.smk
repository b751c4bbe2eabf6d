# What each named target builds.

from snakemake.iocontainers import Wildcards


def for_runs(patterns, runs):
    return [path for d, f in runs for path in expand(patterns, dataset=d, features=f)]


def encoder_settings(*roles):
    def settings(wildcards):
        parts = config["features"][wildcards.features]
        return {role: parts[role] for role in roles if parts.get(role)}

    return settings


def encoder_assets(*roles):
    """The files that a trained model's encoders need. Fitted word vectors replace their source."""
    return lambda wildcards: {
        f"{role}_{key}": timeless(path)
        for role, settings in encoder_settings(*roles)(wildcards).items()
        for key, path in SOURCES.assets(settings).items()
        if key != "vectors"
    }


def retrieval_targets(wildcards):
    if not RETRIEVAL:
        return []
    raw = [run for run in RETRIEVAL if run[1] != experiments.PUBLISHED]
    study = STUDY and STUDY["dataset"] in dict(raw)
    return [
        *rules.retrieval_tables.output,
        *rules.retrieval_metrics.output,
        *for_runs(list(rules.retrieval_figures.output), RETRIEVAL),
        *for_runs(rules.export_retrieval.output[0], raw),
        *expand(rules.image_specificity.output.scores, dataset=CAPTIONED),
        *(rules.rating_study.output if study else []),
        *(rules.human_specificity.output if study and STUDY["ratings"] else []),
    ]


def localization_targets(wildcards):
    if not LOCALIZATION:
        return []
    return [
        *rules.localization_tables.output,
        *rules.localization_metrics.output,
        *for_runs(list(rules.localization_figures.output), LOCALIZATION),
        *for_runs(rules.export_localization.output[0], LOCALIZATION),
    ]


def retrieval_steps(wildcards):
    """The files on the way to a track's targets. Unless they are asked for too, Snakemake would
    not rebuild one that was deleted."""
    files = retrieval_results([*rules.fit_matcher.output, *rules.rank.output]) + caption_results()
    for dataset, features in RETRIEVAL:
        for seed in experiments.seeds_of(config, dataset):
            job = Wildcards(fromdict={"dataset": dataset, "features": features, "seed": seed})
            files += [*collection(job).values(), *for_seed(rules.fit_classifiers.output, job)]
            if features != experiments.PUBLISHED and uses_topics(job):
                files += for_seed(rules.fit_topics.output.model, job)
    return flatten(files)


def localization_steps(wildcards):
    files = []
    for dataset, features in LOCALIZATION:
        job = Wildcards(fromdict={"dataset": dataset, "features": features})
        files += [*examples(job).values(), initial_cca(job)]
        files += [*trained_models(job), *method_predictions(job)]
        if config["features"][features].get("proposals"):
            files += shards("proposals")(job)
    steps = [
        rules.read_localization,
        rules.fit_phrase_encoder,
        rules.fit_phrase_finder,
        rules.audit_solvers,
        rules.score_localization,
        rules.localization_diagnostics,
    ]
    return flatten([*files, localization_results([path for step in steps for path in step.output])])


def report_inputs(wildcards):
    built = finished(retrieval_targets(wildcards) + localization_targets(wildcards))
    tables = [tables_of(*run, None)[name] for run in RETRIEVAL for name in ("images", "texts")]
    tables += expand(list(rules.read_localization.output), dataset=list(dict(LOCALIZATION)))
    return {
        "figures": [path for path in built if path.endswith(".png")],
        "tables": [path for path in built if path.endswith(".parquet")]
        + finished(sorted(set(tables))),
    }


def reported_config(wildcards):
    """The config without what this run does not use, or what can change with no rerun."""
    used = dict(RETRIEVAL + LOCALIZATION), {features for _, features in RETRIEVAL + LOCALIZATION}
    hidden = ("downloads", "feature_store", "device", "gpu_partition", "batch_size", "threads")
    shown = {key: value for key, value in config.items() if key not in hidden}
    for section, names in zip(("datasets", "features"), used):
        shown[section] = {name: own for name, own in config[section].items() if name in names}
    return shown
