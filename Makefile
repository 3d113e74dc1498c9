PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
WITH_CMDSTAN = CMDSTAN="$$($(BIN)/python tools/provide_cmdstan.py)" && export CMDSTAN &&

.PHONY: demo test lint bench

demo: $(VENV)/.installed $(VENV)/.kernels
	$(BIN)/python examples/demo.py

test: lint $(VENV)/.kernels
	$(WITH_CMDSTAN) $(BIN)/pytest --numprocesses auto --maxprocesses 4

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.installed-dev $(VENV)/.kernels
	$(if $(DATA),,$(error Name the folder of benchmark tables: make bench DATA=folder))
	$(WITH_CMDSTAN) $(BIN)/python benchmarks/linked.py --data "$(DATA)"

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@ $(VENV)/.installed

# numba keeps a cached kernel even when one that it calls, in another file, has changed.
$(VENV)/.kernels: $(shell find bayint -name '*.py') | $(BIN)/python
	find bayint -name '*.nb[ci]' -delete
	touch $@
