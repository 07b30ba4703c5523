PYTHON ?= python3
BIN := .venv/bin
TOOLS := .tools
PROCESSES ?= 2
# The newest for which every dependency has wheels.
NEWEST_PYTHON := 3.14
BROWSER_TESTS := tests/test_report.py
TUTORIALS := tests/test_tutorials.py
SUITE := --numprocesses $(PROCESSES) $(addprefix --ignore ,tests/deploy $(BROWSER_TESTS) $(TUTORIALS))
UV := $(TOOLS)/uv/bin/uv

.PHONY: demo test test-browser test-docs site test-lowest test-newest test-deploy lint kernels tools environments

demo: .venv/installed
	$(BIN)/daskgraph demo

test: lint kernels
	OMP_NUM_THREADS=1 $(BIN)/pytest $(SUITE)

# Needs chromium and chromedriver.
test-browser: kernels
	OMP_NUM_THREADS=1 $(BIN)/pytest $(BROWSER_TESTS)

# pip fetches the tutorials' data.
test-docs: kernels site
	OMP_NUM_THREADS=1 $(BIN)/pytest $(TUTORIALS)

site: .venv/installed
	$(BIN)/mkdocs build

# Each has its own kernels, since one numba cannot load another's. The newest needs micromamba.
test-lowest test-newest: export NUMBA_CACHE_DIR = $(CURDIR)/$(<D)/kernels
# Old releases call what the newest releases of their own dependencies deprecate.
test-lowest: SUITE += -W ignore::DeprecationWarning
# pySCENIC 0.12 itself fails on pandas 3. The other jobs run this test.
test-newest: SUITE += --deselect tests/test_exports.py::test_pyscenic
test-lowest test-newest: test-%: $(TOOLS)/%/installed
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

environments: $(TOOLS)/lowest/installed $(TOOLS)/newest/installed

# Once and first, since numba's cache takes no lock.
kernels: .venv/installed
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

$(TOOLS)/newest/installed: pyproject.toml | $(UV)
	rm -rf $(@D)
	micromamba create --yes --quiet --prefix "$(CURDIR)/$(@D)" --channel conda-forge \
		python=$(NEWEST_PYTHON)
	$(UV) pip install --quiet --python $(@D) --compile-bytecode --editable ".[dev]"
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
