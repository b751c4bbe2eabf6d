# Tables, figures and the report page.


rule retrieval_tables:
    """Table 1 as Markdown and LaTeX, and the mAP figure."""
    input:
        table=rules.retrieval_metrics.output.table,
        metrics=rules.retrieval_metrics.output.metrics,
    output:
        markdown=report(
            f"{OUT}/tables/retrieval.md", caption="../report/retrieval.rst", category="Retrieval"
        ),
        latex=f"{OUT}/tables/retrieval.tex",
        figure=report(
            f"{OUT}/figures/retrieval.png", caption="../report/retrieval.rst", category="Retrieval"
        ),
    log:
        log_of("retrieval_tables"),
    benchmark:
        benchmark_of("retrieval_tables")
    localrule: True
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(2000),
        runtime=growing(10),
    params:
        missing=SHORTFALL.of("retrieval"),
        code=code("retrieval_tables"),
    script:
        "../scripts/retrieval_tables.py"


rule retrieval_figures:
    """Figs. 1, 3, 4 and 5 of Cross-Specificity, for one data set and features."""
    input:
        unpack(sample_tables),
        queries=own_results(rules.rank.output.queries),
        specificity=own_results(rules.rank.output.specificity),
    output:
        specificity_examples=report(
            f"{OUT}/figures/{{dataset}}/{{features}}/specificity_examples.png",
            caption="../report/specificity_examples.rst",
            category="Retrieval",
            subcategory="{dataset}, {features}",
        ),
        gains=report(
            f"{OUT}/figures/{{dataset}}/{{features}}/gains.png",
            caption="../report/gains.rst",
            category="Retrieval",
            subcategory="{dataset}, {features}",
        ),
        specificity_by_class=report(
            f"{OUT}/figures/{{dataset}}/{{features}}/specificity_by_class.png",
            caption="../report/specificity_by_class.rst",
            category="Retrieval",
            subcategory="{dataset}, {features}",
        ),
        rank_changes=report(
            f"{OUT}/figures/{{dataset}}/{{features}}/rank_changes.png",
            caption="../report/rank_changes.rst",
            category="Retrieval",
            subcategory="{dataset}, {features}",
        ),
    log:
        log_of("retrieval_figures", "dataset", "features"),
    benchmark:
        benchmark_of("retrieval_figures", "dataset", "features")
    localrule: True
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(2000),
        runtime=growing(10),
    params:
        code=code("retrieval_figures"),
    script:
        "../scripts/retrieval_figures.py"


rule localization_tables:
    """Tables 1 to 3 as Markdown and LaTeX, and the accuracy figure."""
    input:
        metrics=rules.localization_metrics.output.metrics,
        gains=rules.localization_metrics.output.gains,
    output:
        markdown=report(
            f"{OUT}/tables/localization.md",
            caption="../report/localization.rst",
            category="Localization",
        ),
        latex=f"{OUT}/tables/localization.tex",
        figure=report(
            f"{OUT}/figures/localization.png",
            caption="../report/localization.rst",
            category="Localization",
        ),
    log:
        log_of("localization_tables"),
    benchmark:
        benchmark_of("localization_tables")
    localrule: True
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(2000),
        runtime=growing(10),
    params:
        missing=SHORTFALL.of("localization"),
        code=code("localization_tables"),
    script:
        "../scripts/localization_tables.py"


rule localization_figures:
    """Training curves, and panels of successes and failures."""
    input:
        images=rules.read_localization.output.images,
        sentences=rules.read_localization.output.sentences,
        phrases=rules.read_localization.output.phrases,
        predictions=rules.score_localization.output.predictions,
        hits=rules.score_localization.output.hits,
        diagnostics=rules.localization_diagnostics.output[0],
    output:
        training=report(
            f"{OUT}/figures/{{dataset}}/{{features}}/training.png",
            caption="../report/training.rst",
            category="Localization",
            subcategory="{dataset}, {features}",
        ),
        successes=report(
            f"{OUT}/figures/{{dataset}}/{{features}}/successes.png",
            caption="../report/successes.rst",
            category="Localization",
            subcategory="{dataset}, {features}",
        ),
        failures=report(
            f"{OUT}/figures/{{dataset}}/{{features}}/failures.png",
            caption="../report/failures.rst",
            category="Localization",
            subcategory="{dataset}, {features}",
        ),
    log:
        log_of("localization_figures", "dataset", "features"),
    benchmark:
        benchmark_of("localization_figures", "dataset", "features")
    localrule: True
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(2000),
        runtime=growing(10),
    params:
        code=code("localization_figures"),
    script:
        "../scripts/localization_figures.py"


rule report_page:
    """One offline page with the tables, figures, examples and provenance."""
    input:
        unpack(report_inputs),
    output:
        report(f"{OUT}/report.html", caption="../report/page.rst", category="Report"),
    log:
        log_of("report_page"),
    benchmark:
        benchmark_of("report_page")
    localrule: True
    conda:
        "../../envs/analysis.yaml"
    threads: 1
    resources:
        mem_mb=growing(4000),
        runtime=growing(15),
    params:
        config=reported_config,
        missing=SHORTFALL.of("report"),
        code=code("report_page", templates=("report.html", "report.js", "style.css")),
    script:
        "../scripts/report_page.py"
