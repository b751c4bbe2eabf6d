PYTHON ?= python3
CORES ?= all
BIN := .venv/bin
# A build of torch by name, such as cpu or cu126. The environment remembers it.
TORCH ?= $(shell cat .venv/.torch 2>/dev/null)
READY := .venv/.installed$(TORCH:%=-%)
LOWEST := .venv/lowest
DATA ?= $(or $(CROSSGROUND_DATA),../shared/data)
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: install demo test test-quick test-lowest docs benchmark gpu-check rehearsal lint format

install: $(READY)

$(READY): pyproject.toml envs/requirements.txt
	@if test -x $(BIN)/pip; then $(BIN)/python envs/check_system.py; else $(PYTHON) envs/check_system.py; fi
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
ifeq ($(TORCH),)
	$(BIN)/pip install --constraint envs/requirements.txt --editable '.[dev]'
else
	$(BIN)/pip install 'uv>=0.9'
	@# Each build of torch pins its own CUDA libraries.
	grep -Ev '^(cuda-|nvidia-|triton)' envs/requirements.txt > .venv/pins.txt
	$(BIN)/uv pip install --python $(BIN)/python --torch-backend $(TORCH) --constraints .venv/pins.txt \
		--reinstall-package torch --reinstall-package torchvision --editable '.[dev]'
endif
	@rm -f .venv/.installed*; echo $(TORCH) > .venv/.torch
	touch $@

demo: $(READY)
	$(BIN)/snakemake --cores $(CORES) --configfile config/demo.yaml --quiet rules
	@echo "Open results/demo/report.html"

test: $(READY)
	$(BIN)/pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder

test-quick: $(READY)
	$(BIN)/pytest --numprocesses 2 --dist loadgroup -m 'not slow'

# The quick tests, on the lowest versions that pyproject.toml allows. It takes another 7 GB.
test-lowest: $(READY)
	$(BIN)/pip install --quiet 'uv>=0.9'
	$(BIN)/uv venv --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip compile --quiet --python $(LOWEST) --resolution lowest-direct pyproject.toml \
		--output-file $(LOWEST)/pins.txt
	$(BIN)/uv pip install --python $(LOWEST) --constraints $(LOWEST)/pins.txt --editable '.[dev]'
	PATH="$(CURDIR)/$(LOWEST)/bin:$$PATH" pytest --numprocesses 2 --dist loadgroup -m 'not slow'

docs: $(READY)
	sed '/^## Top level/,$$d' docs/configuration.md > docs/.configuration.md
	$(BIN)/crossground config >> docs/.configuration.md
	mv docs/.configuration.md docs/configuration.md

benchmark: $(READY)
	$(BIN)/pip install --quiet --constraint $(if $(TORCH),.venv/pins.txt,envs/requirements.txt) --editable '.[benchmarks]'
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/encoders.py
	$(BIN)/python benchmarks/search.py

gpu-check: $(READY)
	$(BIN)/python benchmarks/gpu_check.py

rehearsal: $(READY)
	$(BIN)/python tests/rehearsal/rehearse.py $(DATA) results/rehearsal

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
