PYTHON ?= python3
BIN := .venv/bin
# Named first so that pip takes a small CPU build where one is on offer.
TORCH ?= torch==2.13.0

.PHONY: demo test soak lint docs bench

demo: .venv/installed
	$(BIN)/python examples/demo.py

test: .venv/installed
	$(BIN)/pytest -q

# The survival tests at full size: 1,000 kills and a million requests. SOAK=0.1 runs a tenth.
SOAK ?= 1
soak: .venv/installed
	SQLITECACHE_SOAK=$(SOAK) $(BIN)/pytest -q tests/survival

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: .venv/installed
	$(BIN)/python -m tests.cli.reference

# DATA is the folder of labelled questions; PARTS picks some of the benchmarks.
bench: .venv/installed
	$(BIN)/pip install -q -e ".[bench]"
	$(BIN)/python -m benchmarks $(DATA) $(PARTS)

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q $(TORCH)
	$(BIN)/pip install -q -e ".[dev]"
	touch $@
