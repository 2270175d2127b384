PYTHON ?= python3
BIN := .venv/bin
OLDEST := build/oldest/bin
CORE := tests/solvers tests/gram tests/kmers
ESTIMATOR_CHECKS := tests/estimators/test_estimator_checks.py tests/estimators/exact/test_parity.py tests/estimators/linear/test_linear_behaviour.py
PACKAGE := pyproject.toml hatch_build.py $(shell find src -type f -not -path '*/__pycache__/*')
IN_PARALLEL := -n auto --dist worksteal

# pytest's workers already take every core, and the processes that tests start reuse bytecode.
test test-portable test-install test-oldest test-levels test-arm: export OPENBLAS_NUM_THREADS := 1
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-portable test-install test-oldest test-levels test-arm wheel lint docs bench

demo: .venv/installed
	$(BIN)/widemargin demo

# Compiling first keeps the tests' processes from each compiling the same code.
test: .venv/installed-test
	$(BIN)/python -m widemargin.runtime.native.precompile
	$(BIN)/pytest -q $(IN_PARALLEL)

# Compiled by the oldest Numba for the plainest processor, with every index checked.
test-portable: export WIDEMARGIN_CPU := generic
test-portable: export NUMBA_BOUNDSCHECK := 1
test-portable: build/oldest/installed
	$(OLDEST)/python -m widemargin.runtime.native.precompile
	$(OLDEST)/pytest -q $(IN_PARALLEL) $(addprefix tests/runtime/test_,calls.py compat.py runtime.py team.py) $(CORE)

# A wheel for this processor does every job without compiling.
test-install: build/host/installed .venv/installed-test
	.ci/test-wheel build/host $(BIN)/python $(IN_PARALLEL) -m wheel tests/release/test_precompiled.py

test-oldest: build/host/installed build/oldest/installed
	.ci/test-wheel build/host $(OLDEST)/python $(IN_PARALLEL) tests/solvers/dual/test_solver.py $(ESTIMATOR_CHECKS) \
		tests/workflow/test_train_and_evaluate.py tests/cli/test_scripts.py tests/io/foreign/test_onnx_tables.py \
		tests/sequences/test_genomes.py

# These two need Debian's qemu-user-static, and take too long for CI.
test-levels: build/release/installed .venv/installed-test
	.ci/test-levels $(BIN)/python $(CORE)

test-arm: build/release/installed
	.ci/test-arm $(BIN)/python $(CORE)

wheel: build/release/installed
	@ls build/release/*.whl

build/release/installed: export NUMBA_CACHE_DIR := $(CURDIR)/build/release/no-cache
build/release/installed: CPUS := x86-64-v2 x86-64-v3 x86-64-v4 x86-64-v4-vnni aarch64
build/host/installed build/release/installed: $(PACKAGE) | .venv/pyvenv.cfg
	rm -rf $(@D)
	WIDEMARGIN_BUILD_CPUS="$(CPUS)" $(BIN)/python -m pip wheel --quiet --no-deps --wheel-dir $(@D) .
	$(BIN)/python -m pip install --quiet --no-deps --target $(@D)/site $(@D)/*.whl
	touch $@

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed-docs
	$(BIN)/mkdocs build --strict

bench: .venv/installed-bench
	$(BIN)/python -m benchmarks.suite

# An editable installation is not precompiled, so it need not wait for what compiling requires.
INSTALL = HATCH_BUILD_NO_HOOKS=true $(@D)/bin/python -m pip install --quiet --no-compile --editable

.venv/pyvenv.cfg build/oldest/pyvenv.cfg:
	$(PYTHON) -m venv $(@D)

.venv/installed: pyproject.toml .venv/pyvenv.cfg
	$(INSTALL) .
	touch $@

.venv/installed-%: pyproject.toml .venv/pyvenv.cfg
	$(INSTALL) ".[$*]"
	touch $@

build/oldest/installed: pyproject.toml .ci/oldest.txt build/oldest/pyvenv.cfg
	$(INSTALL) ".[test]" --constraint .ci/oldest.txt
	touch $@
