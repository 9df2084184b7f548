PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraints requirements.lock

.PHONY: run ui test lowest lint benchmark lock

# Pass options through, as in: make run ARGS="--candles my_candles"
run: .venv/installed
	$(BIN)/cvn run $(ARGS)

ui: .venv/installed
	$(BIN)/cvn ui $(ARGS)

# The tests start hundreds of processes, and each would compile the project again without stored bytecode.
PYTEST_ENV := OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE=

test: .venv/installed-dev .venv/freqtrade/installed
	$(PYTEST_ENV) $(BIN)/pytest --numprocesses 2 --dist worksteal $(ARGS)

# A small study and the readers' tests, on the oldest versions that pyproject.toml allows.
LOWEST := .venv/lowest
LOWEST_TESTS := tests/test_essentials.py tests/services/test_alert_messages.py \
	tests/io tests/market/test_candle_layouts.py tests/market/test_fetch.py tests/dataset/test_fold_table.py
lowest: | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --only-binary :all: \
		--editable ".[fetch,celery,s3]"
	$(BIN)/uv pip install --quiet --python $(LOWEST) hypothesis openpyxl pytest
	$(PYTEST_ENV) $(LOWEST)/bin/pytest $(or $(ARGS),$(LOWEST_TESTS))

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/installed-dev
	$(BIN)/python -m benchmarks.speed $(ARGS)

lock: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --all-extras --python-version 3.11 --no-header --no-annotate \
		pyproject.toml --output-file requirements.lock $(ARGS)

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check uv

.venv/installed: pyproject.toml requirements.lock | $(BIN)/uv
	$(INSTALL) --editable .
	touch $@

.venv/installed-dev: pyproject.toml requirements.lock | $(BIN)/uv
	$(INSTALL) --editable ".[dev,fetch,celery,s3]"
	touch .venv/installed $@

# The outside check of our trades. Like a user's bot, it has an environment of its own.
.venv/freqtrade/installed: | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --python $(@D) freqtrade==2026.9
	touch $@
