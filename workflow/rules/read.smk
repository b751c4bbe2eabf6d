# From raw files to the common tables. All checks of the data happen here.


rule unpack:
    """Unpacks an archive into the resources folder."""
    input:
        lambda w: timeless(SOURCES.archives[w.name]),
    output:
        directory(f"{RESOURCES}/unpacked/{{name}}"),
    log:
        log_of("unpack", "name"),
    benchmark:
        benchmark_of("unpack", "name")
    priority: SHARED_PRIORITY
    conda:
        "../../envs/data.yaml"
    threads: 1
    resources:
        mem_mb=growing(500),
        runtime=growing(60),
    params:
        contents=lambda w: SOURCES.contents([SOURCES.archives[w.name]]),
    script:
        "../scripts/unpack.py"


rule read_retrieval:
    """Reads labelled images and texts."""
    input:
        roots("raw"),
    output:
        images=f"{OUT}/data/{{dataset}}/raw/images.parquet",
        texts=f"{OUT}/data/{{dataset}}/raw/texts.parquet",
    log:
        log_of("read_retrieval", "dataset"),
    benchmark:
        benchmark_of("read_retrieval", "dataset")
    priority: FEEDER_PRIORITY
    conda:
        "../../envs/data.yaml"
    threads: 1
    resources:
        mem_mb=growing(2000),
        runtime=growing(30),
    params:
        settings=reader_settings,
        contents=lambda w: SOURCES.root_contents(w.dataset, "raw"),
        used=watched(f"{OUT}/data/{{dataset}}/raw/images.parquet"),
        code=reader_code("read_retrieval"),
    script:
        "../scripts/read_retrieval.py"


rule read_published:
    """Reads ready features and their labels."""
    input:
        roots("published"),
    output:
        images=f"{OUT}/data/{{dataset}}/published/images.parquet",
        texts=f"{OUT}/data/{{dataset}}/published/texts.parquet",
        image_vectors=f"{OUT}/data/{{dataset}}/published/images.safetensors",
        text_vectors=f"{OUT}/data/{{dataset}}/published/texts.safetensors",
    log:
        log_of("read_published", "dataset"),
    benchmark:
        benchmark_of("read_published", "dataset")
    localrule: True
    conda:
        "../../envs/data.yaml"
    threads: 1
    resources:
        mem_mb=growing(4000),
        runtime=growing(10),
    params:
        settings=reader_settings,
        contents=lambda w: SOURCES.root_contents(w.dataset, "published"),
        used=watched(f"{OUT}/data/{{dataset}}/published/images.parquet"),
        code=reader_code("read_published"),
    script:
        "../scripts/read_published.py"


rule split_samples:
    """Draws one seed's training, validation and test samples."""
    input:
        images=f"{OUT}/data/{{dataset}}/{{form}}/images.parquet",
        texts=f"{OUT}/data/{{dataset}}/{{form}}/texts.parquet",
    output:
        f"{OUT}/data/{{dataset}}/{{form}}/split-{{seed}}.parquet",
    log:
        log_of("split_samples", "dataset", "form", "seed"),
    benchmark:
        benchmark_of("split_samples", "dataset", "form", "seed")
    localrule: True
    conda:
        "../../envs/data.yaml"
    threads: 1
    resources:
        mem_mb=growing(1000),
        runtime=growing(5),
    params:
        settings=lambda w: dataset_of(w).get("split", {}),
        code=code("split_samples"),
    script:
        "../scripts/split_samples.py"


rule read_localization:
    """Reads images, sentences, phrases and boxes."""
    input:
        roots("raw"),
    output:
        images=f"{OUT}/data/{{dataset}}/images.parquet",
        sentences=f"{OUT}/data/{{dataset}}/sentences.parquet",
        phrases=f"{OUT}/data/{{dataset}}/phrases.parquet",
        corpus=f"{OUT}/data/{{dataset}}/corpus.parquet",
    log:
        log_of("read_localization", "dataset"),
    benchmark:
        benchmark_of("read_localization", "dataset")
    priority: FEEDER_PRIORITY
    conda:
        "../../envs/data.yaml"
    threads: 1
    resources:
        mem_mb=growing(4000),
        runtime=growing(60),
    params:
        settings=reader_settings,
        contents=lambda w: SOURCES.root_contents(w.dataset, "raw"),
        used=watched(f"{OUT}/data/{{dataset}}/images.parquet"),
        code=reader_code("read_localization"),
    script:
        "../scripts/read_localization.py"
