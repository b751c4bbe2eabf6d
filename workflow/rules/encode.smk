# From images, regions and text to vectors. The heavy rules work on one shard each.


rule encode_images:
    """One vector for each image."""
    input:
        unpack(assets("images")),
        images=rules.read_retrieval.output.images,
    output:
        f"{OUT}/features/{{dataset}}/{{features}}/images/{{shard}}.safetensors",
    log:
        log_of("encode_images", "dataset", "features", "shard"),
    benchmark:
        benchmark_of("encode_images", "dataset", "features", "shard")
    priority: GPU_PRIORITY
    conda:
        "../../envs/torch.yaml"
    threads: gpu_job_threads
    resources:
        **gpu_resources("images"),
        mem_mb=growing(4000),
        runtime=growing(60),
    params:
        settings=part("images"),
        encoder=encoder_state("images"),
        shards=shard_count,
        code=code_with_part("encode_images", "images"),
    script:
        "../scripts/encode_images.py"


rule encode_texts:
    """One vector for each text, from a pretrained encoder."""
    input:
        unpack(assets("texts")),
        texts=rules.read_retrieval.output.texts,
    output:
        f"{OUT}/features/{{dataset}}/{{features}}/texts/{{shard}}.safetensors",
    log:
        log_of("encode_texts", "dataset", "features", "shard"),
    benchmark:
        benchmark_of("encode_texts", "dataset", "features", "shard")
    priority: GPU_PRIORITY
    conda:
        "../../envs/torch.yaml"
    threads: THREADS
    resources:
        **gpu_resources("texts"),
        mem_mb=growing(4000),
        runtime=growing(120),
    params:
        settings=part("texts"),
        encoder=encoder_state("texts"),
        shards=shard_count,
        extra_captions=config["retrieval"]["extra_captions"],
        code=code_with_part("encode_texts", "texts"),
    script:
        "../scripts/encode_texts.py"


rule fit_topics:
    """Fits LDA on one seed's training texts, and encodes the primary texts."""
    input:
        unpack(assets("texts")),
        texts=rules.read_retrieval.output.texts,
        split=f"{OUT}/data/{{dataset}}/raw/split-{{seed}}.parquet",
    output:
        model=f"{OUT}/features/{{dataset}}/{{features}}/topics/model-{{seed}}.safetensors",
        vectors=f"{OUT}/features/{{dataset}}/{{features}}/topics/texts-{{seed}}.safetensors",
    log:
        log_of("fit_topics", "dataset", "features", "seed"),
    benchmark:
        benchmark_of("fit_topics", "dataset", "features", "seed")
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(2000),
        runtime=growing(30),
    params:
        settings=part("texts"),
        encoder=encoder_state("texts"),
        code=code_with_part("fit_topics", "texts"),
    script:
        "../scripts/fit_topics.py"


rule propose_regions:
    """Candidate boxes for each image."""
    input:
        unpack(assets("proposals")),
        images=rules.read_localization.output.images,
    output:
        f"{OUT}/features/{{dataset}}/{{features}}/proposals/{{shard}}.safetensors",
    log:
        log_of("propose_regions", "dataset", "features", "shard"),
    benchmark:
        benchmark_of("propose_regions", "dataset", "features", "shard")
    priority: FEEDER_PRIORITY
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(2000),
        runtime=growing(60),
    params:
        settings=part("proposals"),
        encoder=encoder_state("proposals"),
        shards=shard_count,
        code=code_with_part("propose_regions", "proposals"),
    script:
        "../scripts/propose_regions.py"


rule encode_regions:
    """One vector for each candidate box."""
    input:
        unpack(assets("regions")),
        images=rules.read_localization.output.images,
        phrases=rules.read_localization.output.phrases,
        proposals=own_proposals,
    output:
        f"{OUT}/features/{{dataset}}/{{features}}/regions/{{shard}}.safetensors",
    log:
        log_of("encode_regions", "dataset", "features", "shard"),
    benchmark:
        benchmark_of("encode_regions", "dataset", "features", "shard")
    priority: GPU_PRIORITY
    conda:
        "../../envs/torch.yaml"
    threads: gpu_job_threads
    resources:
        **gpu_resources("regions"),
        mem_mb=growing(6000),
        runtime=growing(120),
    params:
        settings=part("regions"),
        encoder=encoder_state("regions"),
        shards=shard_count,
        packs=watched(f"{OUT}/features/{{dataset}}/{{features}}/regions/{{shard}}.safetensors"),
        code=code_with_part("encode_regions", "regions"),
    script:
        "../scripts/encode_regions.py"


rule fit_phrase_encoder:
    """Fits what the phrase encoder learns from the training sentences."""
    input:
        unpack(assets("phrases")),
        corpus=rules.read_localization.output.corpus,
    output:
        f"{OUT}/features/{{dataset}}/{{features}}/phrase_encoder.safetensors",
    log:
        log_of("fit_phrase_encoder", "dataset", "features"),
    benchmark:
        benchmark_of("fit_phrase_encoder", "dataset", "features")
    priority: FEEDER_PRIORITY
    conda:
        "../../envs/torch.yaml"
    threads: THREADS
    resources:
        mem_mb=growing(8000),
        runtime=growing(240),
    params:
        settings=part("phrases"),
        encoder=encoder_state("phrases"),
        seed=config["seed"],
        code=code_with_part("fit_phrase_encoder", "phrases"),
    script:
        "../scripts/fit_phrase_encoder.py"


rule encode_phrases:
    """One vector for each phrase."""
    input:
        unpack(assets("phrases")),
        encoder=rules.fit_phrase_encoder.output[0],
        sentences=rules.read_localization.output.sentences,
    output:
        f"{OUT}/features/{{dataset}}/{{features}}/phrases.safetensors",
    log:
        log_of("encode_phrases", "dataset", "features"),
    benchmark:
        benchmark_of("encode_phrases", "dataset", "features")
    priority: GPU_PRIORITY
    conda:
        "../../envs/torch.yaml"
    threads: THREADS
    resources:
        **gpu_resources("phrases"),
        mem_mb=growing(4000),
        runtime=growing(240),
    params:
        settings=part("phrases"),
        encoder=encoder_state("phrases"),
        packs=watched(f"{OUT}/features/{{dataset}}/{{features}}/phrases.safetensors"),
        code=code_with_part("encode_phrases", "phrases"),
    script:
        "../scripts/encode_phrases.py"
