PYTHON ?= python3
VENV ?= .venv
TABLES ?= ../shared/tables
SPECIAL ?= ../shared/special
ARENA ?= ../shared/arena
SHIFT ?= ../shared/shift
SCRIPTS := $(if $(filter Windows_NT,$(OS)),Scripts,bin)
BIN := $(VENV)/$(SCRIPTS)

.PHONY: demo test test-integration test-lowest test-oldest lint
.PHONY: bench bench-programs bench-more bench-accuracy bench-arena bench-shift bench-update
.PHONY: bench-decisions bench-serving bench-text bench-reasons bench-tables

$(VENV)/.product: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.test: $(VENV)/.product
	$(BIN)/python -m pip install --quiet --editable ".[onnx,dask,excel]" --group test
	touch $@

demo: $(VENV)/.product
	$(BIN)/briskmlp train examples/penguins.csv --target species

lint: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Bytecode is written first, as many tests start a process and Python may be told to write none.
test: lint
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest --numprocesses 2 $(ARGS)

# These two have environments of their own, as each holds libraries back to older versions.
$(VENV)-integration/.done: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/$(SCRIPTS)/python -m pip install --quiet "pip>=25.1"
	$(@D)/$(SCRIPTS)/python -m pip install --quiet --editable . --group integration
	touch $@

test-integration: $(VENV)-integration/.done
	$(<D)/$(SCRIPTS)/pytest -o filterwarnings= tests/integration $(ARGS)

$(VENV)-lowest/.done: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/$(SCRIPTS)/python -m pip install --quiet "pip>=25.1"
	$(@D)/$(SCRIPTS)/python .ci/lowest.py > $(@D)/lowest.txt
	$(@D)/$(SCRIPTS)/python -m pip install --quiet --editable ".[onnx,dask,excel]" --group test \
		--constraint $(@D)/lowest.txt
	touch $@

# Old libraries set off each other's deprecation warnings, so here those are no errors.
test-lowest: $(VENV)-lowest/.done
	$(<D)/$(SCRIPTS)/python -m compileall -q src
	$(<D)/$(SCRIPTS)/pytest -o filterwarnings= --numprocesses 2 $(ARGS)

# The short run for the oldest Python: the pinned releases and the manual's examples.
test-oldest:
	$(MAKE) test-lowest ARGS="tests/release tests/test_docs.py"

$(VENV)/.%-peers: $(VENV)/.test
	$(BIN)/python -m pip install --quiet --group $*-peers
	touch $@

bench: $(VENV)/.speed-peers
	$(BIN)/python -m benchmarks.speed $(ARGS)
	$(BIN)/python -m benchmarks.programs --first-run

bench-programs: $(VENV)/.product
	$(BIN)/python -m benchmarks.programs $(ARGS)

bench-more: $(VENV)/.product
	$(BIN)/python -m benchmarks.cliffs
	$(BIN)/python -m benchmarks.behaviour

# TABLES, SPECIAL, ARENA and SHIFT are folders of tables. PEERS="catboost realmlp" installs those and runs them too.
bench-accuracy: bench-arena bench-shift $(if $(PEERS),$(VENV)/.accuracy-peers)
	$(BIN)/python -m benchmarks.accuracy $(TABLES) --models fast default best sklearn_mlp $(PEERS) $(ARGS)

bench-arena: $(VENV)/.table-peers
	$(BIN)/python -m benchmarks.arena $(ARENA) $(ARENA_ARGS)

bench-shift: $(VENV)/.table-peers
	$(BIN)/python -m benchmarks.shift $(SHIFT) $(SHIFT_ARGS)

bench-update: $(VENV)/.table-peers
	$(BIN)/python -m benchmarks.update $(TABLES) $(ARGS)

bench-tables: $(VENV)/.table-peers
	$(BIN)/python -m benchmarks.tables $(ARGS)

bench-serving: $(VENV)/.table-peers
	$(BIN)/python -m benchmarks.serving $(ARGS)

bench-decisions: $(VENV)/.table-peers
	$(BIN)/python -m benchmarks.decisions $(TABLES) $(SPECIAL) $(ARGS)

bench-text: $(VENV)/.table-peers
	$(BIN)/python -m benchmarks.text $(SPECIAL) $(ARGS)

bench-reasons: $(VENV)/.table-peers
	$(BIN)/python -m benchmarks.reasons $(TABLES) $(ARGS)
