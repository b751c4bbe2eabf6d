# Self-contained model folders for `crossground search` and `crossground ground`.


rule export_retrieval:
    """The first seed's best matcher by cross-validation, its encoders and its gallery."""
    input:
        unpack(exported_retrieval),
    output:
        directory(f"{OUT}/models/retrieval/{{dataset}}/{{features}}"),
    log:
        log_of("export_retrieval", "dataset", "features"),
    benchmark:
        benchmark_of("export_retrieval", "dataset", "features")
    localrule: True
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(4000),
        runtime=growing(15),
    params:
        encoders=encoder_settings("images", "texts"),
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
        f"{OUT}/localization/{{dataset}}/phrase-finder.safetensors",
    log:
        log_of("fit_phrase_finder", "dataset"),
    benchmark:
        benchmark_of("fit_phrase_finder", "dataset")
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(4000),
        runtime=growing(15),
    params:
        seed=config["seed"],
        code=code("fit_phrase_finder"),
    script:
        "../scripts/fit_phrase_finder.py"


rule export_localization:
    """The structured model, its encoders and the phrase finder."""
    input:
        unpack(encoder_assets("proposals", "regions", "phrases")),
        localizer=f"{OUT}/localization/{{dataset}}/{{features}}/structured-main.safetensors",
        regions=shards("regions"),
        phrase_vectors=rules.encode_phrases.output[0],
        phrase_encoder=rules.fit_phrase_encoder.output[0],
        phrase_finder=rules.fit_phrase_finder.output[0],
    output:
        directory(f"{OUT}/models/localization/{{dataset}}/{{features}}"),
    log:
        log_of("export_localization", "dataset", "features"),
    benchmark:
        benchmark_of("export_localization", "dataset", "features")
    localrule: True
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(2000),
        runtime=growing(15),
    params:
        encoders=encoder_settings("proposals", "regions", "phrases"),
        code=code("export_localization"),
    script:
        "../scripts/export_localization.py"
