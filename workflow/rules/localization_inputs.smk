# Which files and settings the localization rules read.


def examples(wildcards):
    patterns = {
        "images": rules.read_localization.output.images,
        "phrases": rules.read_localization.output.phrases,
        "relations": rules.find_relations.output[0],
        "phrase_vectors": rules.encode_phrases.output[0],
    }
    files = {name: pattern.format(**wildcards) for name, pattern in patterns.items()}
    return files | {"regions": shards("regions")(wildcards)}


def corenlp_folder():
    folder = config["localization"]["corenlp"]
    return SOURCES.file(folder, "localization.corenlp") if folder else []


def is_linear(wildcards):
    return part("localizer")(wildcards)["kind"] == "linear"


def localizer_code(script, *parts):
    return lambda w: code(script, f"localization.models.{part('localizer')(w)['kind']}", *parts)


def cca_settings(wildcards):
    settings = part("localizer")(wildcards)
    return {"embedding": settings.get("embedding", 256), "ridge": settings.get("ridge", 0.01)}


def initial_cca(wildcards):
    return rules.fit_cca.output[0].format(**wildcards) if is_linear(wildcards) else []


def variant_settings(*unused):
    def settings(wildcards):
        changes = experiments.variants_of(config, wildcards.features)[wildcards.variant]
        merged = part("localizer")(wildcards) | changes
        return {key: value for key, value in merged.items() if key not in unused}

    return settings


def method_model(wildcards):
    name = experiments.methods_of(config, wildcards.features)[wildcards.method]
    folder = f"{OUT}/localization/{wildcards.dataset}/{wildcards.features}"
    return f"{folder}/{name}.safetensors" if name else []


def method_predictions(wildcards):
    methods = list(experiments.methods_of(config, wildcards.features))
    return expand(rules.localize.output[0], method=methods, **wildcards)


def trained_models(wildcards):
    stages = [rules.train_bipartite.output[0], rules.train_structured.output[0]]
    variants = list(experiments.variants_of(config, wildcards.features))
    return expand(stages, variant=variants, **wildcards)


def localization_results(pattern):
    return finished(for_runs(pattern, LOCALIZATION))
