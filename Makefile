# Each target sets up what it needs in .venv, so any of them can be the first command on a machine.

PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --disable-pip-version-check --constraint constraints.txt

# `make demo DATA=folder` runs the demo on your data. `make test ARGS='-k audience'` passes to pytest.
DATA :=
ARGS :=
export DATA

LOWEST_EXTRAS := federated,paillier,torch

# Each core gets a process of one thread. A file's tests share fixtures, so they stay together.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile

.PHONY: demo test test-all test-lowest lint

demo: .venv/.installed
	@$(BIN)/newcomer demo $${DATA:+"$$DATA"}

test: .venv/.installed-dev
	$(PYTEST) -m 'not slow' $(ARGS)

test-all: .venv/.installed-gpu
	$(PYTEST) $(ARGS)

# Each dependency is at the lowest version that pyproject.toml allows, but for two: PyTorch stays at
# the version in constraints.txt, and Triton is left out.
test-lowest: .venv/lowest/.installed
	.venv/lowest/bin/python -m pytest tests/test_dependencies.py $(ARGS)

lint: .venv/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("newcomer needs Python 3.11 or later. Name one, as in: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

# The demo needs no extra. The tests need them all, so `dev` brings PyTorch.
.venv/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable .
	@touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(PIP) --editable '.[dev]'
	@touch .venv/.installed $@

# Triton is large, and only the slow tests need it. Without a GPU, they use its interpreter.
.venv/.installed-gpu: .venv/.installed-dev
	$(PIP) --editable '.[gpu]'
	@touch $@

# Only wheels, as a user should need no compiler. The last names are what the tests import.
.venv/lowest/.installed: pyproject.toml constraints.txt .ci/lowest.py | $(BIN)/pip
	$(BIN)/python -m venv --clear $(@D)
	$(BIN)/python .ci/lowest.py $(LOWEST_EXTRAS) > $(@D)/constraints.txt
	$(@D)/bin/python -m pip install --disable-pip-version-check --no-compile --only-binary :all: \
		--constraint constraints.txt --constraint $(@D)/constraints.txt \
		--editable '.[$(LOWEST_EXTRAS)]' hypothesis openpyxl pytest
	@touch $@
