# Everything that needs the network. These rules run on the submitting machine, and first.


rule generate_corpus:
    """Draws the demo's data, in the real data sets' formats."""
    output:
        directory(PATHS.corpus),
    log:
        PATHS.log("generate_corpus"),
    benchmark:
        PATHS.benchmark("generate_corpus")
    localrule: True
    conda:
        "../../envs/torch.yaml"
    threads: 1
    resources:
        mem_mb=growing(2000),
        runtime=growing(10),
    params:
        settings=FETCH.generated,
        code=code("generate_corpus"),
    script:
        "../scripts/generate_corpus.py"


rule download:
    """Fetches one file of the config's downloads."""
    input:
        FETCH.corpus,
    output:
        PATHS.download,
    log:
        PATHS.log("download", "name", "file"),
    benchmark:
        PATHS.benchmark("download", "name", "file")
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
        source=FETCH.mirrors,
    script:
        "../scripts/download.py"


rule download_pascal_images:
    """Fetches the images that the UIUC page lists."""
    input:
        page=PLAN.sources.download("pascal50s/index.html"),
    output:
        directory(PLAN.sources.download("pascal50s/images")),
    log:
        PATHS.log("download_pascal_images"),
    benchmark:
        PATHS.benchmark("download_pascal_images")
    priority: SHARED_PRIORITY
    localrule: True
    conda:
        "../../envs/data.yaml"
    threads: 1
    resources:
        mem_mb=growing(500),
        runtime=growing(120),
    params:
        source=PLAN.sources.mirrors("pascal50s/images"),
    script:
        "../scripts/download_pascal_images.py"


rule fetch_model:
    """Stages a pretrained model, so that compute nodes need no network."""
    input:
        FETCH.corpus,
    output:
        directory(PATHS.model),
    log:
        PATHS.log("fetch_model", "name"),
    benchmark:
        PATHS.benchmark("fetch_model", "name")
    priority: SHARED_PRIORITY
    localrule: True
    conda:
        "../../envs/data.yaml"
    threads: 1
    resources:
        mem_mb=growing(1000),
        runtime=growing(60),
    params:
        source=FETCH.model,
        contents=FETCH.model_contents,
    script:
        "../scripts/fetch_model.py"
