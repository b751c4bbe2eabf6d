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
    priority: SHARED_PRIORITY
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(2000),
        runtime=growing(180),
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
    priority: SHARED_PRIORITY
    conda:
        "../../envs/torch.yaml"
    threads: MACHINE.threads
    resources:
        **MACHINE.gpu(),
        mem_mb=growing(8000),
        runtime=growing(720),
    params:
        settings=TUNING.settings,
        code=code("tune_fast_rcnn"),
    script:
        "../scripts/tune_fast_rcnn.py"
