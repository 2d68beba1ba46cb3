PYTHON ?= python3
BIN := .venv/bin
CONFIGS := $(if $(NAME),experiments/$(NAME).toml,experiments/stein.toml experiments/bayes_vs_frequentist.toml $(wildcard experiments/*.toml))

# The tests and the gallery start many processes, and each would compile the package afresh.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help experiment test test-slow lint bench calibrate docs

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-11s %s\n", $$1, $$2 }' Makefile

experiment: .venv/runs ## Run every study in experiments/, or one with NAME=stein
	@$(BIN)/riskstudy gallery $(CONFIGS)

test: .venv/develops ## Run the tests, but for the slow ones
	$(BIN)/python -m pytest -q -n auto -m "not slow"

test-slow: .venv/develops ## Run the slow tests: shipped studies, the browser, clusters and kills
	$(BIN)/python -m pytest -q -n auto -m slow

lint: .venv/develops ## Check style, types and the order of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict riskstudy
	$(BIN)/lint-imports

bench: .venv/develops ## Time everything against its baseline, or one area with NAME=stein
	$(BIN)/python -m benchmarks.harness $(NAME)

calibrate: .venv/develops ## Measure the coverage of bands and verdicts over many seeds (slow)
	$(BIN)/python -m calibration $(NAME)

docs: .venv/develops ## Write the reference pages that come from the code
	$(BIN)/python docs/make_reference.py

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "riskstudy needs Python 3.11 or later. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/runs: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	@touch $@

.venv/develops: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	@touch $@ .venv/runs
