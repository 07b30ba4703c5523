# h5py has no wheel for a later Python.
PYTHON ?= python$(shell cat .python-version)
NEWEST_PYTHON ?= python3.15
BIN := .venv/bin
TOOLS := .tools
PROCESSES ?= 2
BROWSER_TESTS := tests/test_report.py
TUTORIALS := tests/test_tutorials.py
SUITE := --numprocesses $(PROCESSES) $(addprefix --ignore ,tests/deploy $(BROWSER_TESTS) $(TUTORIALS))
UV := $(TOOLS)/uv/bin/uv
PYSCENIC := $(TOOLS)/pyscenic/installed
export PYSCENIC_PYTHON := $(CURDIR)/$(TOOLS)/pyscenic/bin/python

.PHONY: demo test test-long test-browser test-docs site test-lowest test-newest test-deploy
.PHONY: lint kernels tools environments

demo: .venv/installed
	$(BIN)/daskgraph demo

test: lint kernels
	OMP_NUM_THREADS=1 $(BIN)/pytest $(SUITE) -m "not long"

test-long: kernels $(PYSCENIC)
	OMP_NUM_THREADS=1 $(BIN)/pytest $(SUITE) -m long

# Needs chromium and chromedriver.
test-browser: kernels
	OMP_NUM_THREADS=1 $(BIN)/pytest $(BROWSER_TESTS)

# pip fetches the tutorials' data.
test-docs: kernels site
	OMP_NUM_THREADS=1 $(BIN)/pytest $(TUTORIALS)

site: .venv/installed
	$(BIN)/mkdocs build

# Each has its own kernels, since one numba cannot load another's.
test-lowest test-newest: export NUMBA_CACHE_DIR = $(CURDIR)/$(<D)/kernels
# Old releases call what the newest releases of their own dependencies deprecate.
test-lowest: SUITE += -W ignore::DeprecationWarning
test-lowest test-newest: test-%: $(TOOLS)/%/installed $(PYSCENIC)
	$(<D)/bin/python -m compileall -q daskgraph
	$(<D)/bin/python deploy/compile_kernels.py
	OMP_NUM_THREADS=1 $(<D)/bin/pytest $(SUITE)

# Needs root, micromamba, and the Debian packages that .ci/run names.
test-deploy: kernels tools
	PATH="$(CURDIR)/$(TOOLS)/kubernetes/bin:$$PATH:/usr/sbin:$(CURDIR)/$(TOOLS)/operator/bin" \
	OMP_NUM_THREADS=1 tests/deploy/isolated $(BIN)/pytest tests/deploy

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

tools: .venv/installed $(TOOLS)/kubernetes/installed $(TOOLS)/operator/installed

environments: $(TOOLS)/lowest/installed $(TOOLS)/newest/installed $(PYSCENIC)

# Once and first, since numba's cache takes no lock.
kernels: .venv/installed
	$(BIN)/python -m compileall -q daskgraph
	$(BIN)/python deploy/compile_kernels.py

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

$(UV):
	$(PYTHON) -m venv $(TOOLS)/uv
	$(TOOLS)/uv/bin/pip install --quiet uv

# What users install is pinned to its declared bounds. The tests' own tools are whatever fits.
$(TOOLS)/lowest/installed: pyproject.toml | $(UV)
	$(PYTHON) -m venv --clear $(@D)
	$(UV) pip compile --quiet --python $(@D) --resolution lowest-direct --no-deps pyproject.toml \
		--extra files --extra plots --extra s3 --extra slurm --output-file $(@D)/bounds.txt
	$(UV) pip install --quiet --python $(@D) --compile-bytecode --constraint $(@D)/bounds.txt \
		--editable ".[dev]"
	touch $@

# h5py is built from source, which needs HDF5's headers.
$(TOOLS)/newest/installed: pyproject.toml | $(UV)
	$(NEWEST_PYTHON) -m venv --clear $(@D)
	$(UV) pip install --quiet --python $(@D) --compile-bytecode --editable ".[dev]"
	touch $@

# pySCENIC 0.12 fails on pandas 3, and imports pkg_resources.
$(PYSCENIC): | $(UV)
	$(PYTHON) -m venv --clear --without-pip $(@D)
	$(UV) pip install --quiet --python $(@D) pyscenic "pandas<3" "setuptools<81"
	touch $@

$(TOOLS)/kubernetes/installed:
	rm -rf $(@D)
	micromamba create --yes --quiet --prefix "$(CURDIR)/$(@D)" --channel conda-forge \
		etcd kubernetes-client kubernetes-helm kubernetes-server
	touch $@

$(TOOLS)/operator/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet "dask-kubernetes>=2026.3"
	touch $@
