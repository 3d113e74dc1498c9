PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
WITH_CMDSTAN = CMDSTAN="$$($(BIN)/python tools/provide_cmdstan.py)" && export CMDSTAN &&

.PHONY: demo test test-lowest test-newest lint bench
.NOTPARALLEL:

demo: $(VENV)/.installed
	$(BIN)/bayint demo

# CmdStan installs while the linters run; the second call waits for the first.
test: $(VENV)/.installed-dev
	$(BIN)/python tools/provide_cmdstan.py >/dev/null & $(MAKE) lint
	$(WITH_CMDSTAN) $(BIN)/pytest --numprocesses auto --maxprocesses 4

# The tests, with every dependency at its floor in pyproject.toml, or at its latest release.
test-lowest: RESOLUTION = lowest-direct
test-newest: RESOLUTION = highest
test-lowest test-newest: test-%:
	$(PYTHON) -m venv --clear $(VENV)-$*
	$(VENV)-$*/bin/python -m pip install --quiet uv
	$(VENV)-$*/bin/uv pip compile --quiet --python $(VENV)-$* --resolution $(RESOLUTION) \
		--extra excel --extra parquet --extra stats pyproject.toml --output-file $(VENV)-$*/pins.txt
	$(VENV)-$*/bin/uv pip install --quiet --python $(VENV)-$* --constraints $(VENV)-$*/pins.txt \
		--editable ".[dev]"
	CMDSTAN="$$($(VENV)-$*/bin/python tools/provide_cmdstan.py)" && export CMDSTAN && \
		$(VENV)-$*/bin/pytest $(TESTS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

WITH_DATA := survey families release linked dependent kasperek coverage_of_linked accuracy_of_linked \
	accuracy_of_rules held_out survival clusters missing atlas_noise curves
WITHOUT_DATA := rules first_use command_line figures_and_effects calibration coverage_of_rules \
	coverage_of_effects checks biobank

bench: $(addprefix bench-,$(WITH_DATA) $(WITHOUT_DATA))

# RSCRIPT names an Rscript that has the packages pre and mgcv, to run those peers too.
# The whole atlas takes days, so `bench` leaves it out; choose its cells with OPTIONS.
bench-rules bench-atlas bench-survival bench-clusters bench-missing bench-biobank: override OPTIONS += --rscript "$(RSCRIPT)"
# RELEASED names a checkout of the last release, to time beside this one.
bench-families bench-release: override OPTIONS += --released "$(RELEASED)"
$(addprefix bench-,$(WITH_DATA) atlas): TABLES = --data "$(or $(DATA),$(error Add DATA=folder))"

bench-%: $(VENV)/.installed-bench
	$(WITH_CMDSTAN) $(BIN)/python benchmarks/$*.py $(TABLES) $(OPTIONS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@ $(VENV)/.installed

$(VENV)/.installed-bench: $(VENV)/.installed-dev
	$(BIN)/python -m pip install --quiet --editable ".[dev,bench]"
	$(BIN)/python -m pip install --quiet --no-deps adelie  # pins NumPy 1, but runs on 2
	touch $@
