PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PARALLEL := --numprocesses auto --maxprocesses 4 --dist loadfile
BENCHMARKS := everything denoise files segment fields series classify change height unwrap zonal polarimetry gibbs deblur objects structures medical

.PHONY: demo test floors lint manual benchmark

demo: $(VENV)/demo.installed
	$(BIN)/fieldwise demo demo --overwrite

# numba checks no bounds by default, so the kernels' tests run a second time with the checks on.
test: $(VENV)/test.installed
	$(BIN)/pytest $(PARALLEL)
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(VENV)/checked-kernels $(BIN)/pytest $(PARALLEL) \
		tests/test_filters.py tests/test_any_input.py tests/test_valid_tilings.py tests/test_objects.py tests/test_autoregressive.py \
		tests/test_signs.py tests/test_watermark.py

# The quick tests of every library's use, with each at the lowest version that pyproject.toml allows.
floors: .venv-floors/installed
	.venv-floors/bin/pytest $(PARALLEL) tests/test_docs.py tests/test_writing.py tests/test_batches.py tests/test_chunked.py \
		tests/test_region_files.py

.venv-floors/installed: pyproject.toml
	$(PYTHON) -m venv --clear .venv-floors
	$(PYTHON) scripts/lowest_versions.py >.venv-floors/lowest.txt
	.venv-floors/bin/python -m pip install --quiet --disable-pip-version-check --requirement .venv-floors/lowest.txt \
		--editable . hypothesis pytest pytest-xdist
	touch $@

lint: $(VENV)/test.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

manual: $(VENV)/manual.installed
	$(BIN)/mkdocs build

benchmark: $(VENV)/benchmark.installed
	for script in $(BENCHMARKS); do $(BIN)/python benchmarks/$$script.py || exit; done

$(VENV)/test.installed: EXTRAS := [dev]
$(VENV)/test.installed: PINNED := torch==2.13.0
$(VENV)/manual.installed: EXTRAS := [manual]
$(VENV)/benchmark.installed: EXTRAS := [peers,learn]
$(VENV)/benchmark.installed: PINNED := torch==2.13.0
$(VENV)/%.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check $(PINNED) --editable ".$(EXTRAS)"
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)
