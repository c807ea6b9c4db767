PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint benchmarks

demo: $(VENV)/.demo
	$(BIN)/swemem demo

test: $(VENV)/.dev
	$(BIN)/pytest -n 2 --dist loadfile

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# CORPUS is a folder of recorded runs, for the benchmarks that need some.
benchmarks: $(VENV)/.dev
	$(BIN)/python -m benchmarks.run_all $(CORPUS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.demo: pyproject.toml requirements-dev.txt | $(BIN)/python
	$(BIN)/pip install -q -c requirements-dev.txt -e ".[mini]"
	touch $@

$(VENV)/.dev: pyproject.toml requirements-dev.txt requirements-no-deps.txt | $(BIN)/python
	$(BIN)/pip install -q -r requirements-dev.txt -e ".[mini,export,train,bench]"
	$(BIN)/pip install -q --no-deps -r requirements-no-deps.txt
	touch $@
