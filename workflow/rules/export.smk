# Self-contained model folders for `crossground search` and `crossground ground`.
#
# Snakemake deletes a folder that is an output, and a user's files with it. So the output is the
# folder's model.json, which `update` keeps until the job replaces it.

from crossground.pipeline.internals import rename_targets
from crossground.pipeline.plans.model_folders import ModelFolders

FOLDERS = ModelFolders(PLAN)
rename_targets(workflow, FOLDERS.as_outputs)


rule export_retrieval:
    """The ranking that validation chose on the first seed, its encoders and its data."""
    input:
        unpack(RETRIEVAL.exported),
        unpack(EXPORT.files),
    output:
        update(PATHS.model_description("retrieval")),
    log:
        PATHS.log("export_retrieval", "dataset", "features"),
    benchmark:
        PATHS.benchmark("export_retrieval", "dataset", "features")
    localrule: True
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=MACHINE.memory(3000, row_kb=20),
        runtime=MACHINE.minutes(15, row_seconds=0.001),
    params:
        encoders=EXPORT.settings,
        columns=FOLDERS.columns,
        code=code("export_retrieval"),
    script:
        "../scripts/export_retrieval.py"


rule fit_phrase_finder:
    """Learns to find the phrases in a plain caption."""
    input:
        images=rules.read_localization.output.images,
        sentences=rules.read_localization.output.sentences,
        corpus=rules.read_localization.output.corpus,
    output:
        PATHS.phrase_finder,
    log:
        PATHS.log("fit_phrase_finder", "dataset"),
    benchmark:
        PATHS.benchmark("fit_phrase_finder", "dataset")
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=MACHINE.memory(3000, row_kb=15),
        runtime=MACHINE.minutes(15, row_seconds=0.01),
    params:
        seed=CONFIG.seed,
        code=code("fit_phrase_finder"),
    script:
        "../scripts/fit_phrase_finder.py"


rule export_localization:
    """The model that validation chose, with its encoders and any phrase finder."""
    input:
        unpack(EXPORT.files),
        unpack(LOCALIZATION.exported),
        regions=REGIONS.shards,
        phrases_fitted=rules.fit_phrase_encoder.output,
    output:
        update(PATHS.model_description("localization")),
    log:
        PATHS.log("export_localization", "dataset", "features"),
    benchmark:
        PATHS.benchmark("export_localization", "dataset", "features")
    localrule: True
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(2000),
        runtime=growing(15),
    params:
        encoders=EXPORT.settings,
        code=code("export_localization"),
    script:
        "../scripts/export_localization.py"
