"""What happens around the jobs of a run, in Snakemake's own process."""
