PYTHON ?= python3
BIN := .venv/bin
# Stamps: .venv holds what the demo needs; .venv holds every extra too.
INSTALLED_FOR_DEMO := .venv/.installed-for-demo
INSTALLED := .venv/.installed
EXTRAS := data,learn,multi-agent,cluster,rail,video,dev

OPENENV := .venv-openenv/.installed
RLLIB := .venv-rllib/.installed
TRL := .venv-trl/.installed
ESLINT := scripts/eslint/node_modules/.installed

.PHONY: setup openenv rllib trl demo test coverage check check-javascript bench lock
# Two installs must not write to .venv at once.
.NOTPARALLEL:

define install
@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "OpenHail needs Python 3.11 or later. Run make PYTHON=python3.11.")'
$(PYTHON) -m venv .venv
$(BIN)/python -m pip install --quiet --constraint requirements.lock --editable '$(1)'
touch $@
endef

setup: $(INSTALLED)

$(INSTALLED): pyproject.toml requirements.lock
	@echo "Installing OpenHail and all its extras, PyTorch included, into .venv."
	$(call install,.[$(EXTRAS)])

$(INSTALLED_FOR_DEMO): pyproject.toml requirements.lock
	@echo "Installing OpenHail, without its extras, into .venv."
	$(call install,.)

# OpenEnv's own client, for tests/agents. It cannot be installed beside our version of mcp.
openenv: $(OPENENV)

$(OPENENV): tests/agents/openenv.lock
	$(PYTHON) -m venv .venv-openenv
	.venv-openenv/bin/python -m pip install --quiet --no-deps --no-compile --requirement $<
	touch $@

# What RLlib needs beyond .venv, to lay over it with PYTHONPATH. It pins an older Gymnasium.
rllib: $(RLLIB)

$(RLLIB): tests/setups/rllib.lock
	$(PYTHON) -m pip install --quiet --no-deps --no-compile --upgrade --target .venv-rllib --requirement $<
	touch $@

# The same for TRL.
trl: $(TRL)

$(TRL): tests/agents/trl.lock
	$(PYTHON) -m pip install --quiet --no-deps --no-compile --upgrade --target .venv-trl --requirement $<
	touch $@

demo: $(or $(wildcard $(INSTALLED)),$(INSTALLED_FOR_DEMO))
	$(BIN)/openhail demo

# Compiled once first, or every worker would compile at the same time.
test: $(INSTALLED)
	$(BIN)/openhail compile
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

coverage: export COVERAGE_FILE := $(CURDIR)/.coverage
coverage: $(INSTALLED)
	$(BIN)/coverage erase
	$(BIN)/python -m pytest --numprocesses 2 tests/model/test_uncompiled.py
	$(BIN)/coverage combine --quiet
	$(BIN)/coverage report

check: $(INSTALLED) check-javascript
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Users may lack Node, and CI may not.
ifneq ($(CI)$(shell command -v npm),)
check-javascript: $(ESLINT)
	scripts/eslint/node_modules/.bin/eslint --config scripts/eslint/config.mjs --max-warnings 0 server examples
else
check-javascript:
	@echo "The JavaScript was not linted, because npm is not installed."
endif

$(ESLINT): scripts/eslint/package.json
	npm install --prefix scripts/eslint --no-audit --no-fund --no-package-lock --loglevel=error
	touch $@

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks.speed $(BENCH)

# Pins what .venv holds, less local suffixes such as +cpu, which name one machine's build.
lock:
	$(BIN)/python -m pip freeze --exclude-editable | sed 's/+.*//' > requirements.lock
