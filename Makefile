PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
PYTEST = OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest
CHECKED_TESTS = tests/_compiled tests/engine tests/beliefs tests/envs tests/problem/test_families.py \
	tests/selection/test_selection_belief.py

.PHONY: benchmark test test-checked test-others lint recipes

benchmark: $(VENV)/installed
	$(BIN)/active-env benchmark

test: $(VENV)/installed-dev
	$(PYTEST) -n auto --maxprocesses 4

# These two run in one process, as much of the time goes to compiling, which each worker would repeat.
# In a venv without the dev extra, the tests that need PyTorch or Dask are skipped.
test-checked: $(VENV)/installed-test
	ACTIVE_ENV_CHECK_INDICES=1 $(PYTEST) $(CHECKED_TESTS)

test-others: $(VENV)/installed-test
	$(PYTEST) $(addprefix --deselect=,$(CHECKED_TESTS))

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# In a venv of their own, as these libraries are large and pin many others.
recipes:
	$(PYTHON) -m venv $(VENV)-recipes
	$(VENV)-recipes/bin/pip install --quiet -e '.[recipes]'
	$(VENV)-recipes/bin/pytest -m recipes

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet -e .
	touch $@

$(VENV)/installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet -e '.[$*]'
	touch $@
