# Which files the retrieval rules read.


def seed_of(wildcards):
    """The job's seed, or the data set's first for a job that has none."""
    return wildcards.get("seed", experiments.seeds_of(config, wildcards.dataset)[0])


def aligned(wildcards):
    return experiments.is_aligned(config, wildcards.features)


def uses_topics(wildcards):
    return part("texts")(wildcards)["kind"] == "lda"


def tables_of(dataset, features, seed):
    folder = f"{OUT}/data/{dataset}/{experiments.form_of(features)}"
    return {
        "images": f"{folder}/images.parquet",
        "texts": f"{folder}/texts.parquet",
        "split": f"{folder}/split-{seed}.parquet",
    }


def sample_tables(wildcards):
    return tables_of(wildcards.dataset, wildcards.features, seed_of(wildcards))


def collection(wildcards):
    if wildcards.features == experiments.PUBLISHED:
        ready = rules.read_published.output
        images = expand(ready.image_vectors, **wildcards)
        texts = expand(ready.text_vectors, **wildcards)
    else:
        images, texts = shards("images")(wildcards), shards("texts")(wildcards)
        if uses_topics(wildcards):
            texts = for_seed(rules.fit_topics.output.vectors, wildcards)
    return sample_tables(wildcards) | {"image_vectors": images, "text_vectors": texts}


def for_seed(pattern, wildcards, **others):
    return expand(pattern, **{**wildcards, "seed": seed_of(wildcards), **others})


def results_of(pattern, dataset, features):
    return expand(
        pattern,
        dataset=dataset,
        features=features,
        seed=experiments.seeds_of(config, dataset),
        matcher=experiments.matchers_of(config, features),
    )


def own_results(pattern):
    return lambda wildcards: results_of(pattern, wildcards.dataset, wildcards.features)


def retrieval_results(pattern):
    return [path for run in RETRIEVAL for path in results_of(pattern, *run)]


def finished_results(pattern):
    """A matcher counts only with all its seeds, so that every mean is over the same splits."""
    paths = []
    for dataset, features in RETRIEVAL:
        for matcher in experiments.matchers_of(config, features):
            job = {"dataset": dataset, "features": features, "matcher": matcher}
            own = expand(pattern, seed=experiments.seeds_of(config, dataset), **job)
            paths += own if finished(own) == own else []
    return [path for path in retrieval_results(pattern) if path in paths]


def all_splits(wildcards):
    seeds = experiments.seeds_of(config, wildcards.dataset)
    return [tables_of(wildcards.dataset, "raw", seed)["split"] for seed in seeds]


def caption_results():
    return expand(rules.image_specificity.output.queries, dataset=CAPTIONED)


def study_seed(wildcards):
    return experiments.seeds_of(config, STUDY["dataset"])[0]


def study_samples(wildcards):
    return tables_of(STUDY["dataset"], "raw", study_seed(wildcards))


def study_specificity(wildcards):
    return expand(
        rules.rank.output.specificity,
        dataset=STUDY["dataset"],
        features=STUDY["features"],
        seed=study_seed(wildcards),
        matcher=experiments.matchers_of(config, STUDY["features"]),
    )


def rating_files(wildcards):
    if not STUDY["ratings"]:
        raise WorkflowError("Set retrieval.human_study.ratings to the raters' CSV files.")
    return [SOURCES.file(path, "ratings") for path in STUDY["ratings"]]


def exported_retrieval(wildcards):
    matchers = experiments.matchers_of(config, wildcards.features)
    files = collection(wildcards) | encoder_assets("images", "texts")(wildcards)
    files["matchers"] = for_seed(rules.fit_matcher.output[0], wildcards, matcher=matchers)
    if uses_topics(wildcards):
        files["text_encoder"] = for_seed(rules.fit_topics.output.model, wildcards)[0]
    return files
