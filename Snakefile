from snakemake.utils import min_version

min_version("9.27")


report: "workflow/report/workflow.rst"


include: "workflow/rules/common.smk"
include: "workflow/rules/hardware.smk"
include: "workflow/rules/retrieval_inputs.smk"
include: "workflow/rules/localization_inputs.smk"
include: "workflow/rules/targets.smk"
include: "workflow/rules/download.smk"
include: "workflow/rules/read.smk"
include: "workflow/rules/encode.smk"
include: "workflow/rules/retrieval.smk"
include: "workflow/rules/human_study.smk"
include: "workflow/rules/localization.smk"
include: "workflow/rules/export.smk"
include: "workflow/rules/report.smk"
include: "workflow/rules/supervision.smk"


rule all:
    default_target: True
    input:
        retrieval_targets,
        retrieval_steps,
        localization_targets,
        localization_steps,
        rules.report_page.output,


rule retrieval:
    input:
        retrieval_targets,
        retrieval_steps,


rule localization:
    input:
        localization_targets,
        localization_steps,
