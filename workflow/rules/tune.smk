# Fast R-CNN's tuning for detection, for a region encoder with `checkpoint: tune:voc2007`.


rule propose_for_tuning:
    """Reads VOC's boxes, and proposes regions in its photos."""
    input:
        TUNING.data,
    output:
        PATHS.tuning_photos,
    log:
        PATHS.log("propose_for_tuning", "name"),
    benchmark:
        PATHS.benchmark("propose_for_tuning", "name")
    priority: FEEDER_PRIORITY
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(2000),
        runtime=MACHINE.minutes(120),
    params:
        settings=TUNING.settings,
        contents=TUNING.contents,
        code=code("propose_for_tuning", "crossground.encoders.proposals.edgeboxes"),
    script:
        "../scripts/propose_for_tuning.py"


rule tune_fast_rcnn:
    """Trains the network to classify those regions and to move them onto their objects."""
    input:
        data=TUNING.data,
        photos=rules.propose_for_tuning.output[0],
        model=TUNING.model,
    output:
        PATHS.tuned,
    log:
        PATHS.log("tune_fast_rcnn", "name"),
    benchmark:
        PATHS.benchmark("tune_fast_rcnn", "name")
    priority: GPU_PRIORITY
    conda:
        "../../envs/torch.yaml"
    threads: MACHINE.long_threads("tune_fast_rcnn")
    resources:
        **MACHINE.gpu(),
        fixed_threads=MACHINE.long_threads("tune_fast_rcnn"),
        mem_mb=growing(8000),
        runtime=MACHINE.minutes(120),
    params:
        settings=TUNING.settings,
        code=code("tune_fast_rcnn"),
    script:
        "../scripts/tune_fast_rcnn.py"


rule keep_tuned_weights:
    """Links the weights into the results, which can then be opened without tuning again."""
    input:
        rules.tune_fast_rcnn.output[0],
    output:
        PATHS.kept_tuned,
    log:
        PATHS.log("keep_tuned_weights", "name"),
    benchmark:
        PATHS.benchmark("keep_tuned_weights", "name")
    wildcard_constraints:
        name=TUNING.name_pattern(),
    localrule: True
    conda:
        "../../envs/data.yaml"
    threads: 1
    resources:
        mem_mb=growing(1500),
        runtime=growing(10),
    params:
        code=code("keep_tuned_weights"),
    script:
        "../scripts/keep_tuned_weights.py"
