PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: benchmark test lint recipes

benchmark: $(VENV)/installed
	$(BIN)/active-env benchmark

test: $(VENV)/installed-dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4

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

$(VENV)/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet -e '.[dev]'
	touch $@
