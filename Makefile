PYTHON ?= python3
CORES ?= all
BIN := .venv/bin
READY := .venv/.installed
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: install demo test benchmark lint format

install: $(READY)

$(READY): pyproject.toml envs/requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit("crossground needs Python 3.11 or later" if sys.version_info < (3, 11) else 0)'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --constraint envs/requirements.txt --editable '.[dev]'
	touch $@

demo: $(READY)
	$(BIN)/snakemake --cores $(CORES) --configfile config/demo.yaml --quiet rules
	@echo "Open results/demo/report.html"

test: $(READY)
	$(BIN)/pytest

benchmark: $(READY)
	$(BIN)/pip install --quiet --constraint envs/requirements.txt --editable '.[benchmarks]'
	$(BIN)/python benchmarks/speed.py

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakefmt --check Snakefile workflow/rules
	$(BIN)/snakemake --lint

format: $(READY)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .
	$(BIN)/snakefmt Snakefile workflow/rules
