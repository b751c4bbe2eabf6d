#!/usr/bin/env bash
# Runs the demo in the environments of envs/, and compares its metrics with those of `make demo`.
# It needs conda 24.7.1 or later on the PATH. Further arguments go to Snakemake.
set -euo pipefail
cd "$(dirname "$0")/../.."

rm -rf results/demo-conda
.venv/bin/snakemake --cores all --sdm conda "$@" --configfile config/demo.yaml --config name=demo-conda
.venv/bin/python tests/cluster/same_metrics.py demo-conda
