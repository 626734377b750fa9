PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
TORCH := torch==2.13.0
# Installed without its pins, which would hold protobuf and ONNX at old releases.
ROUTER := pyroutelib3==2.0.0
# pip compiles no editable package, and where PYTHONDONTWRITEBYTECODE is set every command would do it anew.
COMPILE := $(BIN)/python -m compileall -q optimizer db migrations tileserver
PYTEST := pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal
MAPLIBRE := maplibre-gl@6.24.0

.PHONY: run test test-oldest lint vendor

run: .venv/.run
	$(BIN)/roadstream up $(if $(IMAGERY),"$(IMAGERY)",--demo)

test: .venv/.dev
	$(BIN)/$(PYTEST)

test-oldest: .venv/.dev
	venv=$$(mktemp -d) && trap 'rm -rf $$venv build' EXIT && $(BIN)/uv venv --python $(BIN)/python $$venv && \
	$(BIN)/uv pip install --python $$venv --compile-bytecode --resolution lowest-direct '.[dev]' && \
	$(BIN)/uv pip install --python $$venv --no-deps $(ROUTER) && \
	$$venv/bin/$(PYTEST)

lint: .venv/.dev roadstream
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.run: pyproject.toml | $(BIN)/python
	$(BIN)/pip install $(TORCH) -e .
	$(COMPILE)
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install $(TORCH) -e '.[dev]'
	$(BIN)/pip install --no-deps $(ROUTER)
	$(COMPILE)
	touch $@ .venv/.run

# mypy and import-linter cannot see through setuptools' package-dir, so they read these links.
roadstream:
	mkdir $@
	ln -s ../optimizer ../db ../migrations ../tileserver $@

# The viewer's copy of MapLibre is committed, so that installing needs no Node.js.
vendor:
	cd tileserver/viewer/vendor && tarball=$$(npm pack --silent $(MAPLIBRE)) && \
	tar xzf $$tarball --strip-components=1 package/LICENSE.txt && \
	tar xzf $$tarball --strip-components=2 $(addprefix package/dist/maplibre-gl,.css .mjs -worker.mjs) && \
	rm $$tarball
