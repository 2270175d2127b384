PYTHON ?= python3
BIN := .venv/bin
COMPILED := tests/runtime/test_runtime.py tests/solvers tests/gram tests/kmers

.PHONY: demo test test-portable test-install lint docs bench

demo: .venv/installed
	$(BIN)/widemargin demo

test: .venv/installed-test
	$(BIN)/pytest -q -n auto

# Code for the plainest processor, with every index checked. Numba's cache ignores the checks, so
# this needs a cache of its own.
test-portable: .venv/installed-test
	NUMBA_CPU_NAME=generic NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=build/portable $(BIN)/pytest -q -n auto $(COMPILED)

# Trains and predicts from a built wheel, outside the checkout.
test-install: .venv/installed
	PYTHON=$(abspath $(BIN)/python) .ci/check-wheel

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed-docs
	$(BIN)/mkdocs build --strict

bench: .venv/installed-bench
	$(BIN)/python -m benchmarks.suite

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-%: .venv/installed
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
