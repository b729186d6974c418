# `make run ARGS="--port 9000"`, `make test ARGS="-k cron"`, `make bench`, `make drill ARGS="--seed 3 --minutes 10"`
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt
PYTEST := $(BIN)/pytest -n 2 --dist worksteal
COMPILE := $(BIN)/python -m compileall -q jobsite jobs schedules transformations

.PHONY: run test short-tests test-all check docs pictures answers bench drill constraints
.DELETE_ON_ERROR:

run: .venv/.product
	@$(COMPILE)
	@exec $(BIN)/jobsite up --demo $(ARGS)

# Side by side, as each leaves a core idle for part of its time.
test: .venv/.tools
	@$(MAKE) --no-print-directory --jobs 2 check short-tests

short-tests: .venv/.tools
	@$(COMPILE)
	$(BIN)/python .ci/with_programs.py $(PYTEST) -m "not long" $(ARGS)

test-all: .venv/.tools
	@$(COMPILE)
	$(BIN)/python .ci/with_programs.py --all $(PYTEST) -m long $(ARGS)

check: .venv/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	DENO_NO_UPDATE_CHECK=1 $(BIN)/deno fmt --check --quiet
	DENO_NO_UPDATE_CHECK=1 $(BIN)/deno lint --quiet
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -W ignore::RuntimeWarning -m django makemigrations --check --dry-run --settings tests.settings

docs: .venv/.product
	$(BIN)/python -m jobsite.site.references

pictures: .venv/.tools
	$(BIN)/python -m tests.pictures

# Records Apache Spark's answers for the proof of the proven list, and then tries every row against them.
answers: .venv/.tools
	$(BIN)/python .ci/with_programs.py --all $(BIN)/python -m tests.transformations.proof.record $(ARGS)
	EVERY_ROW=1 $(BIN)/pytest -n 2 tests/transformations/proof

bench: .venv/.tools
	$(BIN)/python -m benchmarks $(ARGS)

drill: .venv/.tools
	$(BIN)/python -m tests.drill $(ARGS)

# Pins what is installed now. Run it when `make test` has passed with new versions.
constraints:
	$(BIN)/uv pip freeze --quiet --python $(BIN)/python --exclude-editable --exclude pip --exclude setuptools \
		| grep == > constraints.txt

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Jobsite needs Python 3.11 or later. Name one with PYTHON=.")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt uv

# Jobs may not write to the environment, so without compiled files each run would compile what it imports.
.venv/.product: pyproject.toml constraints.txt | $(BIN)/uv
	@echo "Installing Jobsite into .venv"
	@$(INSTALL) --compile-bytecode --editable .
	@touch $@

.venv/.tools: .venv/.product
	@echo "Installing the test tools into .venv"
	@$(INSTALL) --compile-bytecode --editable '.[dev]'
	@touch $@
