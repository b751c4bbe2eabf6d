# Human cross-specificity: a page to rate pairs on, and the analysis of the ratings.


rule rating_study:
    """Draws the blinded pairs of section 5.3 and writes the rating page."""
    input:
        unpack(study_samples),
    output:
        pairs=f"{OUT}/study/pairs.parquet",
        page=f"{OUT}/study/rate.html",
    log:
        log_of("rating_study"),
    benchmark:
        benchmark_of("rating_study")
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(2000),
        runtime=growing(15),
    params:
        seed=study_seed,
        code=code("rating_study", templates=("rate.html", "rate.js", "style.css")),
    script:
        "../scripts/rating_study.py"


rule human_specificity:
    """Eq. 1, agreement between raters, and Fig. 2."""
    input:
        pairs=rules.rating_study.output.pairs,
        ratings=lambda w: timeless(rating_files(w)),
        specificity=study_specificity,
    output:
        human=f"{OUT}/metrics/human_specificity.parquet",
        agreement=f"{OUT}/metrics/rater_agreement.parquet",
        correlations=f"{OUT}/metrics/human_correlation.parquet",
        figure=report(
            f"{OUT}/figures/human_correlation.png",
            caption="../report/human_correlation.rst",
            category="Retrieval",
        ),
    log:
        log_of("human_specificity"),
    benchmark:
        benchmark_of("human_specificity")
    localrule: True
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(2000),
        runtime=growing(10),
    params:
        ratings=lambda w: SOURCES.contents(rating_files(w)),
        code=code("human_specificity"),
    script:
        "../scripts/human_specificity.py"
