# From raw files to the common tables. All checks of the data happen here.


rule unpack:
    """Unpacks an archive into the resources folder."""
    input:
        FETCH.archive,
    output:
        directory(PATHS.unpacked),
    log:
        PATHS.log("unpack", "name"),
    benchmark:
        PATHS.benchmark("unpack", "name")
    priority: SHARED_PRIORITY
    conda:
        "../../envs/data.yaml"
    threads: 1
    resources:
        mem_mb=growing(500),
        runtime=growing(60),
    params:
        contents=FETCH.archive_contents,
    script:
        "../scripts/unpack.py"


rule read_retrieval:
    """Reads labelled images and texts."""
    input:
        RAW.roots,
    output:
        # An exported model finds its pictures by these, so a failed rerun must leave them.
        images=update(PATHS.raw["images"]),
        texts=update(PATHS.raw["texts"]),
        skipped=PATHS.skipped(PATHS.raw),
    log:
        PATHS.log("read_retrieval", "dataset"),
    benchmark:
        PATHS.benchmark("read_retrieval", "dataset")
    priority: FEEDER_PRIORITY
    conda:
        "../../envs/data.yaml"
    threads: 1
    resources:
        mem_mb=MACHINE.memory(2000, row_kb=3),
        runtime=MACHINE.minutes(30, row_seconds=0.02),
    params:
        settings=RAW.settings,
        contents=RAW.contents,
        used=PLAN.watched(PATHS.raw["images"]),
        code=RAW.code("read_retrieval"),
    script:
        "../scripts/read_retrieval.py"


rule read_published:
    """Reads ready features and their labels."""
    input:
        PUBLISHED.roots,
    output:
        **PATHS.published,
        skipped=PATHS.skipped(PATHS.published),
    log:
        PATHS.log("read_published", "dataset"),
    benchmark:
        PATHS.benchmark("read_published", "dataset")
    localrule: True
    conda:
        "../../envs/data.yaml"
    threads: 1
    resources:
        mem_mb=MACHINE.memory(4000, row_kb=40),
        runtime=MACHINE.minutes(10, row_seconds=0.001),
    params:
        settings=PUBLISHED.settings,
        contents=PUBLISHED.contents,
        used=PLAN.watched(PATHS.published["images"]),
        code=PUBLISHED.code("read_published"),
    script:
        "../scripts/read_published.py"


rule split_samples:
    """Draws one seed's training, validation and test samples."""
    input:
        **PATHS.samples,
    output:
        PATHS.split,
    log:
        PATHS.log("split_samples", "dataset", "form", "seed"),
    benchmark:
        PATHS.benchmark("split_samples", "dataset", "form", "seed")
    localrule: True
    conda:
        "../../envs/data.yaml"
    threads: 1
    resources:
        mem_mb=MACHINE.memory(1000, row_kb=2),
        runtime=MACHINE.minutes(5, row_seconds=0.001),
    params:
        settings=RAW.split,
        code=code("split_samples"),
    script:
        "../scripts/split_samples.py"


rule read_localization:
    """Reads images, sentences, phrases and boxes."""
    input:
        RAW.roots,
    output:
        **PATHS.scenes,
        skipped=PATHS.skipped(PATHS.scenes),
    log:
        PATHS.log("read_localization", "dataset"),
    benchmark:
        PATHS.benchmark("read_localization", "dataset")
    priority: FEEDER_PRIORITY
    conda:
        "../../envs/data.yaml"
    threads: 1
    resources:
        mem_mb=MACHINE.memory(3000, row_kb=15),
        runtime=MACHINE.minutes(30, row_seconds=0.02),
    params:
        settings=RAW.settings,
        contents=RAW.contents,
        used=PLAN.watched(PATHS.scenes["images"]),
        code=RAW.code("read_localization"),
    script:
        "../scripts/read_localization.py"
