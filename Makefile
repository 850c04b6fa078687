PYTHON ?= python3
BIN := .venv/bin

.PHONY: bench bench-causes run serve test quick lint compiled lock emulators mysql

run: .venv/installed  ## Serve the demo
	$(BIN)/recon demo

serve: .venv/installed  ## Serve a real home
	$(BIN)/recon serve

# On two cores, a third process uses the time in which another waits for a browser or a server.
test: lint compiled  ## Run every check
	$(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder

quick: lint compiled  ## Run a part of the tests that need no server or browser, in under 3 minutes
	$(BIN)/pytest -n 2 --dist loadfile --quick -q -rfE

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Under PYTHONDONTWRITEBYTECODE, each process that a test starts would compile the project again.
compiled: .venv/installed
	$(BIN)/python -m compileall -q recon_core pages

emulators: .venv/installed  ## Build the Snowflake and BigQuery emulators, whose tests are skipped without them
	tests/support/emulators/build snowflake
	tests/support/emulators/build bigquery
	$(BIN)/python -m tests.support.analyzer

mysql: .emulators/mysql/bin/mysqld  ## Install MySQL, whose tests are skipped without it (needs micromamba)

.emulators/mysql/bin/mysqld:
	micromamba create --quiet --yes --prefix "$(CURDIR)/.emulators/mysql" --channel conda-forge mysql-server=8.4

bench: .venv/installed  ## Time Recon beside the baselines (about an hour, and 15 GB under build/bench)
	$(BIN)/python -m tests.benchmarks.speed

bench-causes: .venv/installed  ## Score the cause rules on generated tables
	$(BIN)/python -m tests.benchmarks.causes

lock:  ## Pin the dependencies again (needs uv)
	uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-header --no-annotate \
		--output-file requirements.lock pyproject.toml

.venv/installed: requirements.lock pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements.lock
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@
