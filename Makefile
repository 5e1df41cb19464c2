PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# `make test EXTRAS=full` also tests what needs TensorFlow, redrock or MPI.
EXTRAS ?= dev
INSTALLED := $(VENV)/.installed-$(EXTRAS)
# Labelled SDSS plates with their spZbest files; see specfind/models/README.md.
TRAINING ?= ../shared/data/train
STACKS ?= $(wildcard ../shared/data/templates/*-stack.fits)
LABELLED = $(TRAINING) --truth $(wildcard $(TRAINING)/spZbest-*) --group-by SRC_PLATE --overwrite

.PHONY: install demo test lint bench squeze-models gasnet-model

install: $(INSTALLED)

$(INSTALLED): pyproject.toml setup.py $(wildcard ext/*)
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[$(EXTRAS)]"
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

squeze-models: install
	$(BIN)/specfind train squeze $(LABELLED) -o specfind/models/squeze.npz
	$(BIN)/specfind train squeze $(LABELLED) --paper --trees 200 -o specfind/models/squeze-paper.npz

gasnet-model:
	$(MAKE) install EXTRAS=full
	$(BIN)/specfind train gasnet $(LABELLED) --stacks $(STACKS) -o specfind/models/gasnet.npz
