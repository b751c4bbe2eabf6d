# Everything that needs the network. These rules run on the submitting machine, and first.


rule generate_corpus:
    """Draws the demo's data, in the real data sets' formats."""
    output:
        directory(SOURCES.corpus),
    log:
        log_of("generate_corpus"),
    benchmark:
        benchmark_of("generate_corpus")
    localrule: True
    conda:
        "../../envs/torch.yaml"
    threads: 1
    resources:
        mem_mb=growing(2000),
        runtime=growing(10),
    params:
        settings=config["generated"],
        code=code("generate_corpus"),
    script:
        "../scripts/generate_corpus.py"


rule download:
    """Fetches one file of the config's downloads."""
    input:
        generated_corpus,
    output:
        f"{RESOURCES}/downloads/{{name}}/{{file}}",
    log:
        log_of("download", "name", "file"),
    benchmark:
        benchmark_of("download", "name", "file")
    wildcard_constraints:
        file=r"[^/]+\.[^/]+",
    priority: SHARED_PRIORITY
    localrule: True
    conda:
        "../../envs/data.yaml"
    threads: 1
    resources:
        mem_mb=growing(500),
        runtime=growing(600),
    params:
        source=lambda w: SOURCES.mirrors(f"{w.name}/{w.file}"),
    script:
        "../scripts/download.py"


rule download_pascal_images:
    """Fetches the images that the UIUC page lists."""
    input:
        page=SOURCES.download("pascal50s/index.html"),
    output:
        directory(SOURCES.download("pascal50s/images")),
    log:
        log_of("download_pascal_images"),
    benchmark:
        benchmark_of("download_pascal_images")
    priority: SHARED_PRIORITY
    localrule: True
    conda:
        "../../envs/data.yaml"
    threads: 1
    resources:
        mem_mb=growing(500),
        runtime=growing(120),
    params:
        source=SOURCES.mirrors("pascal50s/images"),
    script:
        "../scripts/download_pascal_images.py"


rule fetch_model:
    """Stages a pretrained model, so that compute nodes need no network."""
    input:
        generated_corpus,
    output:
        directory(f"{RESOURCES}/models/{{name}}"),
    log:
        log_of("fetch_model", "name"),
    benchmark:
        benchmark_of("fetch_model", "name")
    priority: SHARED_PRIORITY
    localrule: True
    conda:
        "../../envs/data.yaml"
    threads: 1
    resources:
        mem_mb=growing(1000),
        runtime=growing(60),
    params:
        source=lambda w: SOURCES.model_source(w.name),
        contents=local_model,
    script:
        "../scripts/fetch_model.py"
