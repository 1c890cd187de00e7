# Needs make, python3, a C++ compiler and zlib's headers. uv finds or fetches the Python in .python-version.
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
UV := $(abspath $(VENV))/uv/bin/uv
INSTALL := $(UV) pip install --quiet --compile-bytecode --python $(BIN)/python --constraint constraints.txt
export PATH := $(BIN):$(PATH)

.PHONY: install demo test test-docs test-cluster cluster lint docs bench pins

install: $(VENV)/installed $(VENV)/gensim

$(UV):
	python3 -m venv $(VENV)/uv
	$(VENV)/uv/bin/pip install --quiet --disable-pip-version-check uv

$(BIN)/python: | $(UV)
	$(UV) venv --quiet --seed --allow-existing $(VENV)

$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	touch $@

$(VENV)/gensim: platform/loopcast/install_gensim.py | $(VENV)/installed
	PIP_CONSTRAINT=constraints.txt $(BIN)/python -m loopcast.install_gensim
	touch $@

demo: install
	$(BIN)/loopcast demo

# Tests on real data need LOOPCAST_TEST_DATA, and browser tests need chromium. Without them they skip.
test: install
	$(BIN)/pytest -m 'not cluster and not docs' --numprocesses 2 --dist loadfile $(ARGS)

test-docs: install
	$(BIN)/pytest -m docs tests/docs $(ARGS)

# Writes the command reference from the commands themselves.
docs: install
	PYTHONPATH=tests $(BIN)/python -m support.reference > docs/cli.md

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/peer: $(VENV)/installed
	$(INSTALL) --editable '.[bench]'
	touch $@

# `make bench ARGS=kernel` runs one benchmark.
bench: install $(VENV)/peer
	PYTHONPATH=tests $(BIN)/python -m benchmarks $(ARGS)

# These two need MinIO's server, `minio`, on PATH.
test-cluster: install
	$(BIN)/pytest -m cluster tests/cluster $(ARGS)

cluster: install
	$(BIN)/python deploy/local_cluster.py $(ARGS)

# Keeps the pinned versions that still fit pyproject.toml. `make pins ARGS=--upgrade` moves them all.
pins: | $(BIN)/python
	$(UV) pip compile pyproject.toml --all-extras --universal \
	  --no-header --no-annotate --quiet --output-file constraints.txt $(ARGS)
