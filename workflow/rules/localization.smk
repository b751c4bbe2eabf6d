# Phrase localization. A variant is `main` or one of the config's ablations.


rule find_relations:
    """Possessive and other relations between each sentence's phrases."""
    input:
        sentences=rules.read_localization.output.sentences,
        corenlp=lambda w: timeless(corenlp_folder()),
    output:
        f"{OUT}/data/{{dataset}}/relations.parquet",
    log:
        log_of("find_relations", "dataset"),
    benchmark:
        benchmark_of("find_relations", "dataset")
    priority: FEEDER_PRIORITY
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(2000),
        runtime=growing(15),
    params:
        contents=lambda w: SOURCES.contents(flatten([corenlp_folder()])),
        code=code("find_relations"),
    script:
        "../scripts/find_relations.py"


rule fit_cca:
    """CCA between phrases and their true regions."""
    input:
        unpack(examples),
    output:
        f"{OUT}/localization/{{dataset}}/{{features}}/cca.safetensors",
    log:
        log_of("fit_cca", "dataset", "features"),
    benchmark:
        benchmark_of("fit_cca", "dataset", "features")
    priority: GPU_PRIORITY
    conda:
        "../../envs/torch.yaml"
    threads: THREADS
    resources:
        **gpu_resources(),
        mem_mb=growing(8000),
        runtime=growing(120),
    params:
        grouping=config["localization"]["grouping"],
        settings=cca_settings,
        code=code("fit_cca"),
    script:
        "../scripts/fit_cca.py"


rule train_bipartite:
    """Trains with exclusivity alone."""
    input:
        unpack(examples),
        cca=initial_cca,
    output:
        f"{OUT}/localization/{{dataset}}/{{features}}/bipartite-{{variant}}.safetensors",
    log:
        log_of("train_bipartite", "dataset", "features", "variant"),
    benchmark:
        benchmark_of("train_bipartite", "dataset", "features", "variant")
    priority: GPU_PRIORITY
    conda:
        "../../envs/torch.yaml"
    threads: THREADS
    resources:
        **gpu_resources(),
        mem_mb=growing(8000),
        runtime=growing(480),
    params:
        grouping=config["localization"]["grouping"],
        seed=config["seed"],
        settings=variant_settings("structured_epochs", "structured_learning_rate"),
        code=localizer_code("train_bipartite"),
    script:
        "../scripts/train_bipartite.py"


rule train_structured:
    """Fits the pair scorers, chooses lambda, and trains with relations."""
    input:
        unpack(examples),
        model=rules.train_bipartite.output[0],
    output:
        f"{OUT}/localization/{{dataset}}/{{features}}/structured-{{variant}}.safetensors",
    log:
        log_of("train_structured", "dataset", "features", "variant"),
    benchmark:
        benchmark_of("train_structured", "dataset", "features", "variant")
    priority: GPU_PRIORITY
    conda:
        "../../envs/torch.yaml"
    threads: THREADS
    resources:
        **gpu_resources(),
        mem_mb=growing(8000),
        runtime=growing(480),
    params:
        grouping=config["localization"]["grouping"],
        seed=config["seed"],
        settings=variant_settings(),
        lambdas=config["localization"]["lambdas"],
        top_k=config["localization"]["top_k"],
        code=localizer_code("train_structured"),
    script:
        "../scripts/train_structured.py"


rule localize:
    """One method's box for every test phrase."""
    input:
        unpack(examples),
        model=method_model,
    output:
        f"{OUT}/localization/{{dataset}}/{{features}}/{{method}}.predictions.parquet",
    log:
        log_of("localize", "dataset", "features", "method"),
    benchmark:
        benchmark_of("localize", "dataset", "features", "method")
    conda:
        "../../envs/torch.yaml"
    threads: THREADS
    resources:
        mem_mb=growing(4000),
        runtime=growing(30),
    params:
        grouping=config["localization"]["grouping"],
        solver=config["localization"]["solver"],
        code=localizer_code("localize", f"localization.solvers.{config['localization']['solver']}"),
    script:
        "../scripts/localize.py"


rule audit_solvers:
    """How often the paper's LP is fractional, and its search misses the optimum."""
    input:
        unpack(examples),
        model=f"{OUT}/localization/{{dataset}}/{{features}}/structured-main.safetensors",
    output:
        f"{OUT}/localization/{{dataset}}/{{features}}/solvers.parquet",
    log:
        log_of("audit_solvers", "dataset", "features"),
    benchmark:
        benchmark_of("audit_solvers", "dataset", "features")
    conda:
        "../../envs/torch.yaml"
    threads: 1
    resources:
        mem_mb=growing(4000),
        runtime=growing(60),
    params:
        grouping=config["localization"]["grouping"],
        code=localizer_code("audit_solvers"),
    script:
        "../scripts/audit_solvers.py"


rule score_localization:
    """Marks each method's hits, beside the whole image and the upper bound."""
    input:
        unpack(examples),
        predictions=method_predictions,
    output:
        predictions=f"{OUT}/localization/{{dataset}}/{{features}}/predictions.parquet",
        hits=f"{OUT}/localization/{{dataset}}/{{features}}/hits.parquet",
    log:
        log_of("score_localization", "dataset", "features"),
    benchmark:
        benchmark_of("score_localization", "dataset", "features")
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(4000),
        runtime=growing(15),
    params:
        code=code("score_localization"),
    script:
        "../scripts/score_localization.py"


rule localization_diagnostics:
    """Relation counts, training curves and the solver audit, in one table."""
    input:
        unpack(examples),
        models=trained_models,
        solvers=rules.audit_solvers.output[0],
    output:
        f"{OUT}/localization/{{dataset}}/{{features}}/diagnostics.parquet",
    log:
        log_of("localization_diagnostics", "dataset", "features"),
    benchmark:
        benchmark_of("localization_diagnostics", "dataset", "features")
    localrule: True
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(4000),
        runtime=growing(15),
    params:
        code=code("localization_diagnostics"),
    script:
        "../scripts/localization_diagnostics.py"


rule localization_metrics:
    """Gathers the hits into accuracies and paired gains."""
    input:
        hits=localization_results(rules.score_localization.output.hits),
        predictions=localization_results(rules.score_localization.output.predictions),
        diagnostics=localization_results(rules.localization_diagnostics.output[0]),
    output:
        metrics=f"{OUT}/metrics/localization.parquet",
        gains=f"{OUT}/metrics/localization_gains.parquet",
        diagnostics=f"{OUT}/metrics/localization_diagnostics.parquet",
        hits=f"{OUT}/metrics/localization_hits.parquet",
        predictions=f"{OUT}/predictions/localization.parquet",
    log:
        log_of("localization_metrics"),
    benchmark:
        benchmark_of("localization_metrics")
    localrule: True
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(4000),
        runtime=growing(15),
    params:
        grouping=config["localization"]["grouping"],
        missing=SHORTFALL.of("localization"),
        code=code("localization_metrics"),
    script:
        "../scripts/localization_metrics.py"
