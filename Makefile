PYTHON ?= python3
BIN := .venv/bin
TOOLS := .tools

.PHONY: demo test test-deploy lint kernels tools

demo: .venv/installed
	$(BIN)/daskgraph demo

test: lint kernels
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --ignore tests/deploy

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

# Once and first, since numba's cache takes no lock.
kernels: .venv/installed
	$(BIN)/python deploy/compile_kernels.py

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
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
