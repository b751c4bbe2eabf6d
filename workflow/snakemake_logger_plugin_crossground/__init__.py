"""Snakemake finds `--logger crossground` by this package's name, and imports it as it starts.

So it must not import crossground: a checkout's Snakefile has yet to put its own library first.
"""

from snakemake_logger_plugin_crossground.display import Display as LogHandler

__all__ = ["LogHandler"]
