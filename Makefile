PYTHON ?= python3
BIN := .venv/bin
# Named first so that pip takes a small CPU build where one is on offer.
TORCH ?= torch==2.13.0
# A file's tests stay in one process, since they share warm caches. The survival tests load the machine themselves.
IN_PARALLEL := -n 2 --dist loadfile --ignore tests/survival

.PHONY: demo test test-with-redis test-cluster test-valkey soak test-oldest test-newest lint docs bench

demo: .venv/installed
	$(BIN)/python examples/demo.py

test: .venv/installed
	$(BIN)/pytest -q $(IN_PARALLEL)
	$(BIN)/pytest -q tests/survival

# `test` skips the Redis tests if it finds no redis-server. These three install a server from conda-forge.
REDIS := $(CURDIR)/build/redis/bin/redis-server
VALKEY := $(CURDIR)/build/valkey/bin/valkey-server
STORE_TESTS := tests/stores tests/survival/test_rules_model.py

test-with-redis: .venv/installed $(REDIS)
	SQLITECACHE_REDIS_SERVER=$(REDIS) $(BIN)/pytest -q $(IN_PARALLEL)
	SQLITECACHE_REDIS_SERVER=$(REDIS) $(BIN)/pytest -q tests/survival

test-cluster: .venv/installed $(REDIS)
	SQLITECACHE_REDIS_SERVER=$(REDIS) SQLITECACHE_TEST_CLUSTER=1 $(BIN)/pytest -q $(STORE_TESTS)

test-valkey: .venv/installed $(VALKEY)
	SQLITECACHE_REDIS_SERVER=$(VALKEY) $(BIN)/pytest -q $(STORE_TESTS)

$(REDIS):
	micromamba create -q -y -p $(CURDIR)/build/redis -c conda-forge "redis-server>=8,<9"

$(VALKEY):
	micromamba create -q -y -p $(CURDIR)/build/valkey -c conda-forge valkey-server

# The survival tests at full size: 1,000 kills and a million requests. SOAK=0.1 runs a tenth.
SOAK ?= 1
soak: .venv/installed
	SQLITECACHE_SOAK=$(SOAK) $(BIN)/pytest -q tests/survival

# Each builds a new environment and exports the embedding model afresh. uv fetches a Python that the machine lacks.
OLDEST_PYTHON ?= 3.11
NEWEST_PYTHON ?= 3.14
UV := build/uv/bin/uv

test-oldest: $(UV)
	$(UV) venv -q --clear --python $(OLDEST_PYTHON) build/$@
	$(UV) pip compile -q --python build/$@ --resolution lowest-direct --no-deps pyproject.toml \
		--extra anthropic --extra langchain --extra openai --extra redis -o build/$@/bounds.txt
	$(UV) pip install --python build/$@ -c build/$@/bounds.txt $(TORCH) -e ".[dev]"
	SQLITECACHE_MODELS=$(CURDIR)/build/$@/models build/$@/bin/pytest -q

test-newest: $(UV)
	$(UV) venv -q --clear --python $(NEWEST_PYTHON) build/$@
	$(UV) pip install --python build/$@ --upgrade -e ".[dev]"
	SQLITECACHE_MODELS=$(CURDIR)/build/$@/models build/$@/bin/pytest -q

$(UV):
	$(PYTHON) -m venv build/uv
	build/uv/bin/pip install -q uv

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
