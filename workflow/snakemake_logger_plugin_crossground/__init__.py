"""Snakemake finds `--logger crossground` by this package's name."""

from crossground.pipeline.running.display import Display as LogHandler

__all__ = ["LogHandler"]
