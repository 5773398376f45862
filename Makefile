.DEFAULT_GOAL := all
.DELETE_ON_ERROR:

PYTHON := .venv/bin/python
READY := .venv/.installed
# uv builds the environments. Where it is not installed, pip puts a copy in .tools.
UV := $(or $(shell command -v uv),.tools/uv/bin/uv)
# uv finds the Python that .python-version names, among pyenv's too, or downloads it.
PYENV := $(wildcard $(or $(PYENV_ROOT),$(HOME)/.pyenv)/versions/$(shell cat .python-version).*/bin)
NEW_ENV := PATH="$$(printf '%s\n' $(PYENV) | sort -r | tr '\n' :)$$PATH" \
	$(UV) venv --quiet --clear --python $(shell cat .python-version)
INSTALL := $(UV) pip install --quiet --compile-bytecode

SOURCE := $(shell find src -type f ! -name '*.pyc')
ANALYSES := $(filter-out publish,$(basename $(notdir $(wildcard analyses/*.py))))

.PHONY: all setup test slow lint jags calibrate bugs bench package lock clean help $(ANALYSES)

all: $(READY) ## Set up, run every analysis and write reports/index.html
	@$(MAKE) --no-print-directory --jobs=$$(getconf _NPROCESSORS_ONLN) reports/index.html

setup: $(READY) ## Make the environment in .venv

test: $(READY) ## Run the tests, but for those of `slow` and `jags`
	$(PYTHON) -m pytest -n auto --dist worksteal -rs -k "not real_jags" -m "not slow"

slow: $(READY) ## Run the tests that sweep many models or compile them
	$(PYTHON) -m pytest -n auto --dist worksteal -rs -m slow

lint: $(READY) ## Run ruff on all code and mypy on the source
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy

jags: $(READY) ## Compare the PyMC mirrors with real JAGS
	@if command -v jags >/dev/null; then $(PYTHON) -m pytest -n auto -k real_jags; \
	else echo "JAGS is not installed, so nothing was compared. On Debian: apt install jags"; fi

calibrate: $(READY) ## Measure the verdict's error rates
	$(PYTHON) -m benchmarks.calibration $(ARGS)

bugs: $(READY) ## Run the classic BUGS examples, from FOLDER=.../inst/classic-bugs
	$(PYTHON) -m benchmarks.classic_bugs '$(FOLDER)' $(ARGS)

bench: $(READY) .tools/peers/.installed ## Time bayescheck beside its peers
	$(PYTHON) -m benchmarks.speed $(ARGS)

package: | $(UV) ## Install afresh with the newest and the lowest versions allowed, and try it
	NEW_ENV='$(subst ','\'',$(NEW_ENV))' UV='$(abspath $(UV))' bash .ci/package

lock: | $(UV) ## Pin the newest versions in requirements.lock
	$(UV) pip compile --quiet --universal --no-header --no-annotate --upgrade \
		--python-version $$(cat .python-version) pyproject.toml --all-extras --group dev -o requirements.lock

clean: ## Remove the generated reports
	rm -rf $(filter-out reports/README.md,$(wildcard reports/*))

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z]+:.*## / {printf "  make %-18s %s\n", $$1, $$2}' Makefile
	@echo; echo "One analysis, if its inputs have changed:"
	@for name in $(ANALYSES); do \
		printf "  make %-18s %s\n" $$name "$$(sed -n '1s/"""//gp' analyses/$$name.py)"; done

.tools/uv/bin/uv:
	python3 -m venv .tools/uv
	.tools/uv/bin/pip install --quiet --disable-pip-version-check 'uv>=0.9'

$(READY): requirements.lock pyproject.toml .python-version | $(UV)
	$(NEW_ENV) .venv
	$(INSTALL) --python .venv --exact -r requirements.lock -e .
	$(PYTHON) -m compileall -q src
	touch $@

.tools/peers/.installed: benchmarks/requirements.txt .python-version | $(UV)
	$(NEW_ENV) .tools/peers
	$(INSTALL) --python .tools/peers -r $<
	touch $@

$(ANALYSES): %: reports/%/report.html

# An analysis depends on the data and the models that its script names.
inputs = $(shell sed -nE 's|.*"(data/[a-z_]+\.csv)".*|\1|p; s|^from models\.([a-z_]+) .*|models/\1.py|p' $(1))
.SECONDEXPANSION:
reports/%/report.html: analyses/%.py $$(call inputs,analyses/$$*.py) analyses/publish.py $(SOURCE) $(READY)
	$(PYTHON) -m analyses.$*

reports/index.html: $(ANALYSES:%=reports/%/report.html)
	$(PYTHON) -m bayescheck.report.index reports
