PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
WITH_CMDSTAN = CMDSTAN="$$($(BIN)/python tools/provide_cmdstan.py)" && export CMDSTAN &&

.PHONY: demo test lint bench

demo: $(VENV)/.installed $(VENV)/.kernels
	$(BIN)/bayint demo

test: lint $(VENV)/.kernels
	$(WITH_CMDSTAN) $(BIN)/pytest --numprocesses auto --maxprocesses 4

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# RSCRIPT names an Rscript that has the package pre, to time that peer too.
bench: $(VENV)/.installed-dev $(VENV)/.kernels
	$(if $(DATA),,$(error Name the folder of benchmark tables: make bench DATA=folder))
	$(BIN)/python -m pip install --quiet --editable ".[dev,bench]"
	$(BIN)/python -m pip install --quiet --no-deps adelie  # pins NumPy 1, but runs on 2
	$(WITH_CMDSTAN) for script in linked coverage_of_linked accuracy_of_linked accuracy_of_rules; \
		do $(BIN)/python benchmarks/$$script.py --data "$(DATA)" || exit; done
	$(WITH_CMDSTAN) $(BIN)/python benchmarks/rules.py --data "$(DATA)" --rscript "$(RSCRIPT)"
	for script in coverage_of_rules figures_and_effects coverage_of_effects; \
		do $(BIN)/python benchmarks/$$script.py || exit; done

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
