PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# `make test EXTRAS=full` also tests what needs TensorFlow, redrock or MPI.
EXTRAS ?= dev
INSTALLED := $(VENV)/.installed-$(EXTRAS)
# Labelled SDSS plates with their spZbest files; see specfind/models/README.md.
TRAINING ?= ../shared/data/train
STACKS ?= $(wildcard ../shared/data/templates/*-stack.fits) \
	../shared/data/templates/lrg_templates_v2.1-lite.fits ../shared/wild/templates/elg_eboss.txt
LABELLED = $(TRAINING) --truth $(wildcard $(TRAINING)/spZbest-*) --group-by SRC_PLATE --overwrite
# High-redshift quasars, supernovae, cool dwarfs and more galaxies, with a truth.csv.
UNUSUAL ?= ../shared/wild/train
ALL_LABELLED = $(TRAINING) $(UNUSUAL) --truth $(wildcard $(TRAINING)/spZbest-*) $(UNUSUAL)/truth.csv \
	--group-by SRC_PLATE --overwrite

.PHONY: install demo test test-packages test-memory test-vectors api lint bench baseline bench-check squeze-models gasnet-model star-model

install: $(INSTALLED)

$(INSTALLED): pyproject.toml setup.py $(wildcard ext/*)
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[$(EXTRAS)]"
	$(BIN)/python -m compileall -q specfind
	touch $@

demo: install
	$(BIN)/specfind demo

test: install
	$(BIN)/pytest

api: install
	$(BIN)/python docs/make_api.py

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: install
	$(BIN)/python -m compileall -q specfind
	$(BIN)/pytest benchmarks -q --benchmark-quiet --tb=line -k "$(ONLY)" $(BENCH_OPTIONS)

baseline:
	$(MAKE) bench BENCH_OPTIONS=--save-baseline

# Training has tests of its own.
SMALL = not (10000 or million or coadds or train or convergence or networks or (weave and 1000))
bench-check:
	$(MAKE) bench BENCH_OPTIONS=--benchmark-disable ONLY="$(SMALL)"

# The tests, on a copy of the package built with bounds checks and AddressSanitizer.
CHECKED := build/checked
test-memory: install
	rm -rf $(CHECKED)
	SPECFIND_CHECKED=1 $(BIN)/python setup.py -q build --build-base $(CHECKED) --build-lib $(CHECKED)/lib
	LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so)" \
	ASAN_OPTIONS=detect_leaks=0 PYTHONPATH=$(CURDIR)/$(CHECKED)/lib PYTHONSAFEPATH=1 \
	SPECFIND_CHECKED=1 $(BIN)/pytest -k "$(ONLY)" -m "not other_programs" --ignore tests/report --ignore tests/grading $(TESTS)

# `make test` runs the widest vector code that the CPU has. This builds each narrower variant that
# an x86-64 Linux machine can run, and gives it the kernels' tests and the stored scores.
VECTORS ?= sse2 avx2
test-vectors: install
	set -e; for target in $$(grep -owm1 $(VECTORS:%=-e %) /proc/cpuinfo); do \
		SPECFIND_VECTORS=$$(echo $$target | sed s/avx2/avx2,fma/) $(BIN)/python setup.py -q build --build-base build/$$target \
			--build-lib build/$$target/lib; \
		PYTHONPATH=$(CURDIR)/build/$$target/lib PYTHONSAFEPATH=1 $(BIN)/pytest -q tests/ext \
			tests/matching tests/squeze/test_stored_scores.py tests/test_released_formats.py; \
	done

squeze-models: install
	$(BIN)/specfind train squeze $(ALL_LABELLED) -o specfind/models/squeze.npz
	$(BIN)/specfind train squeze $(LABELLED) --paper --trees 200 -o specfind/models/squeze-paper.npz

gasnet-model:
	$(MAKE) install EXTRAS=full
	$(BIN)/specfind train gasnet $(ALL_LABELLED) --stacks $(STACKS) -o specfind/models/gasnet.npz

star-model: install
	$(BIN)/specfind train stars $(filter-out --group-by SRC_PLATE,$(ALL_LABELLED)) -o specfind/models/stars.npz

test-packages: install
	.ci/packages $(abspath $(BIN))/python
