PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet
LOWEST := .venv/lowest
PACKAGES := import sysconfig; print(sysconfig.get_path('purelib'))

.PHONY: site scripts test test-unit test-lowest lint bench browser

site: .venv/has-generator
	$(BIN)/python -m generator build

scripts: node_modules
	node bundle.mjs

# A worker for each core, so torch must not start threads of its own.
test: .venv/has-dev browser
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -n auto --maxprocesses 4 --dist worksteal $(if $(COVERAGE),--cov) $(if $(filter all,$(MODELS)),,-m "not more_models and not thorough")

test-unit: .venv/has-dev
	$(BIN)/python -m pytest -p helpers.no_models tests/unit -m "not thorough"

# The borrowed packages bring pytest plugins that the older ones lack.
test-lowest: $(LOWEST)/has-generator
	PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 $(LOWEST)/bin/python -m pytest -m lowest

lint: .venv/has-dev node_modules
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npx tsc
	npx eslint templates tests/scripts *.mjs
	npx prettier --check templates/scripts templates/live/run.js "tests/scripts/*.js" *.mjs
	node bundle.mjs --check

bench: .venv/has-bench node_modules browser
	$(BIN)/python benchmarks/run.py $(ONLY)

browser: .venv/has-dev
	@{ command -v chromium || command -v chromium-browser || command -v google-chrome; } >/dev/null \
		|| $(BIN)/python -m playwright install chromium \
		|| { echo "This needs Chromium. Install it, for example with: sudo apt-get install chromium"; exit 1; }

# On Linux the default torch brings 3 GB of CUDA, so take the CPU build if it can be had.
.venv/has-generator: pyproject.toml
	@echo "Installing into .venv; the first time takes a few minutes"
	$(PYTHON) -m venv .venv
ifeq ($(shell uname),Linux)
	$(PIP) --no-deps --retries 1 --index-url https://download.pytorch.org/whl/cpu torch 2>/dev/null \
		|| echo "PyTorch's index has given no CPU build, so torch comes from PyPI, with 3 GB of CUDA"
endif
	$(PIP) --editable .
	@touch $@

.venv/has-live .venv/has-dev .venv/has-bench: .venv/has-%: .venv/has-generator
	$(PIP) --editable ".[live,$*]"
	@touch $@

# Each dependency at its lower bound. Only then is .venv added behind them, to lend torch and the test tools.
$(LOWEST)/has-generator: .venv/has-dev .ci/lowest.py
	$(BIN)/python -m venv --clear --without-pip $(LOWEST)
	$(BIN)/python .ci/lowest.py > $(LOWEST)/requirements.txt
	$(BIN)/python -m pip --python $(LOWEST)/bin/python install --quiet --no-compile -r $(LOWEST)/requirements.txt
	$(BIN)/python -c "$(PACKAGES)" > "$$($(LOWEST)/bin/python -c "$(PACKAGES)")/borrowed.pth"
	echo "$(CURDIR)" > "$$($(LOWEST)/bin/python -c "$(PACKAGES)")/generator.pth"
	@touch $@

node_modules: package.json package-lock.json
	npm ci --no-audit --no-fund
	@touch $@
