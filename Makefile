PYTHON ?= python3
CORES ?= all
CONFIG ?= config.yaml
BIN := .venv/bin

.PHONY: run benchmark test test-conda test-slurm lint

run: .venv/installed
	@$(BIN)/milrel run --cores $(CORES)

test: .venv/installed
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist loadgroup

test-conda test-slurm: test-%: .venv/installed
	tests/deployment/$*.sh '$(CONFIG)'

benchmark: .venv/installed
	$(BIN)/python benchmarks/ratios.py $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile rules
	$(BIN)/snakemake --lint

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
