PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
BIN := .venv/bin

.PHONY: demo test lint check-python check-install check-revisions peers bench leaderboard

demo: .venv/installed
	$(BIN)/mvbench compare --methods melmoe,mscib

test: .venv/installed-dev
	$(BIN)/pytest -n auto --dist worksteal

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PYTHONPATH=.:plugins:baselines:datasets $(BIN)/lint-imports --no-cache
	$(BIN)/mypy

check-python:
	@$(PYTHON) -c '' 2>/dev/null || { echo "$(PYTHON) was not found: get it with 'uv python install $(PYTHON_VERSION)' or from python.org/downloads, then run make again." >&2; exit 1; }

# BASE names the commit to compare with, as in: make check-revisions BASE=main
check-revisions: .venv/installed-dev
	$(BIN)/python .ci/check_revisions.py $(BASE)

check-install:
	.ci/check-install

# BENCH narrows it, as in: make bench BENCH='-k growth'
bench: .venv/installed-dev
	$(BIN)/pytest tests/benchmarks --benchmark-autosave --benchmark-columns=min $(BENCH)

leaderboard: .venv/installed
	PATH="$(CURDIR)/$(BIN):$$PATH" reports/publish.sh

peers: check-python
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet torch
	.venv-peers/bin/pip install --quiet --no-deps --requirement tests/benchmarks/peers-requirements.txt
	$(PYTHON) -m venv .venv-omics
	.venv-omics/bin/pip install --quiet --requirement tests/benchmarks/omics-requirements.txt

# A change of Python version replaces the environment.
.venv/created: .python-version | check-python
	$(PYTHON) -m venv --clear .venv
	touch $@

.venv/installed: .venv/created pyproject.toml
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/created pyproject.toml
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch .venv/installed $@
