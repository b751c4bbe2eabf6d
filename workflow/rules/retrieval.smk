# Cross-modal retrieval: one job for each data set, features, seed and matcher.


rule fit_matcher:
    """Tunes a matcher inside the training split, and fits it."""
    input:
        unpack(collection),
    output:
        f"{OUT}/retrieval/{{dataset}}/{{features}}/seed-{{seed}}/{{matcher}}.safetensors",
    log:
        log_of("fit_matcher", "dataset", "features", "seed", "matcher"),
    benchmark:
        benchmark_of("fit_matcher", "dataset", "features", "seed", "matcher")
    conda:
        "../../envs/analysis.yaml"
    threads: THREADS
    resources:
        mem_mb=memory_for_vectors,
        runtime=growing(60),
    params:
        aligned=aligned,
        grid=lambda w: config["retrieval"]["grids"].get(w.matcher, {}),
        folds=config["retrieval"]["folds"],
        specificity_c=config["retrieval"]["specificity_c"],
        code=lambda w: code("fit_matcher", f"retrieval.matchers.{w.matcher}"),
    script:
        "../scripts/fit_matcher.py"


rule fit_classifiers:
    """Fits the class posteriors that the controls and class_evidence use."""
    input:
        unpack(collection),
    output:
        f"{OUT}/retrieval/{{dataset}}/{{features}}/seed-{{seed}}/class-evidence.safetensors",
    log:
        log_of("fit_classifiers", "dataset", "features", "seed"),
    benchmark:
        benchmark_of("fit_classifiers", "dataset", "features", "seed")
    conda:
        "../../envs/analysis.yaml"
    threads: THREADS
    resources:
        mem_mb=memory_for_vectors,
        runtime=growing(60),
    params:
        aligned=aligned,
        code=code("fit_classifiers"),
    script:
        "../scripts/fit_classifiers.py"


rule rank:
    """Ranks the gallery for each test query with each re-ranker, and measures Eq. 2."""
    input:
        unpack(collection),
        matcher=rules.fit_matcher.output[0],
        evidence=rules.fit_classifiers.output[0],
    output:
        queries=f"{OUT}/retrieval/{{dataset}}/{{features}}/seed-{{seed}}/{{matcher}}.queries.parquet",
        specificity=f"{OUT}/retrieval/{{dataset}}/{{features}}/seed-{{seed}}/{{matcher}}.specificity.parquet",
    log:
        log_of("rank", "dataset", "features", "seed", "matcher"),
    benchmark:
        benchmark_of("rank", "dataset", "features", "seed", "matcher")
    conda:
        "../../envs/analysis.yaml"
    threads: THREADS
    resources:
        mem_mb=memory_for_vectors,
        runtime=growing(60),
    params:
        rerankers=config["retrieval"]["rerankers"],
        code=lambda w: code("rank", f"retrieval.matchers.{w.matcher}"),
    script:
        "../scripts/rank.py"


rule image_specificity:
    """Section 5.5: specificity among an image's captions, and retrieval with it."""
    input:
        wordnet=lambda w: timeless(SOURCES.wordnet()),
        texts=rules.read_retrieval.output.texts,
        splits=all_splits,
    output:
        scores=f"{OUT}/metrics/image_specificity/{{dataset}}.parquet",
        queries=f"{OUT}/retrieval/{{dataset}}/captions.queries.parquet",
    log:
        log_of("image_specificity", "dataset"),
    benchmark:
        benchmark_of("image_specificity", "dataset")
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(4000),
        runtime=growing(30),
    params:
        seeds=lambda w: experiments.seeds_of(config, w.dataset),
        wordnet=lambda w: SOURCES.contents([SOURCES.wordnet()]),
        code=code("image_specificity"),
    script:
        "../scripts/image_specificity.py"


rule retrieval_metrics:
    """Gathers the per-query results into the metrics and Table 1."""
    input:
        queries=finished_results(rules.rank.output.queries) + finished(caption_results()),
        specificity=finished_results(rules.rank.output.specificity),
    output:
        metrics=f"{OUT}/metrics/retrieval.parquet",
        table=f"{OUT}/tables/retrieval.parquet",
        queries=f"{OUT}/predictions/retrieval.parquet",
        specificity=f"{OUT}/metrics/specificity.parquet",
    log:
        log_of("retrieval_metrics"),
    benchmark:
        benchmark_of("retrieval_metrics")
    localrule: True
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(4000),
        runtime=growing(15),
    params:
        missing=SHORTFALL.of("retrieval"),
        code=code("retrieval_metrics"),
    script:
        "../scripts/retrieval_metrics.py"
