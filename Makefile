PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
# Labelled SDSS plates with their spZbest files; see specfind/models/README.md.
TRAINING ?= ../shared/data/train
LABELLED = $(TRAINING) --truth $(wildcard $(TRAINING)/spZbest-*) --group-by SRC_PLATE --overwrite

.PHONY: install demo test lint bench models

install: $(INSTALLED)

$(INSTALLED): pyproject.toml setup.py $(wildcard ext/*)
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/specfind demo

test: install
	$(BIN)/pytest

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

bench: install
	$(BIN)/pytest benchmarks -q --benchmark-quiet

models: install
	$(BIN)/specfind train squeze $(LABELLED) -o specfind/models/squeze.npz
	$(BIN)/specfind train squeze $(LABELLED) --paper --trees 200 -o specfind/models/squeze-paper.npz
