PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
EXTRAS := data,learn,cluster,rail,video,dev

OPENENV := .venv-openenv/.installed

.PHONY: setup openenv demo test check bench lock

setup: $(INSTALLED)

$(INSTALLED): pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "OpenHail needs Python 3.11 or later. Run make PYTHON=python3.11.")'
	@echo "Installing OpenHail and its extras into .venv. This takes a few minutes."
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint requirements.lock --editable '.[$(EXTRAS)]'
	touch $@

# OpenEnv's own client, for tests/agents. It cannot be installed beside our version of mcp.
openenv: $(OPENENV)

$(OPENENV): tests/agents/openenv.lock
	$(PYTHON) -m venv .venv-openenv
	.venv-openenv/bin/python -m pip install --quiet --no-deps --no-compile --requirement $<
	touch $@

demo: $(INSTALLED)
	$(BIN)/openhail demo

# Compiled once first, or every worker would compile at the same time.
test: $(INSTALLED)
	$(BIN)/python -c 'from openhail_core.experiments.tasks import warm_up_controller; warm_up_controller("planner")'
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

check: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks.speed

# Pins what .venv holds, less local suffixes such as +cpu, which name one machine's build.
lock:
	$(BIN)/python -m pip freeze --exclude-editable | sed 's/+.*//' > requirements.lock
