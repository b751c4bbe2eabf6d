# Snakemake loads this for every run, with or without --profile. `--workflow-profile none` does not.
keep-going: true
rerun-incomplete: true
