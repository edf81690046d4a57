PYTHON ?= python3
VENV ?= .venv
# One more than the cores of a small machine, because many tests wait.
JOBS ?= 3
NEWEST_VERSION := 3.15
NEWEST ?= python$(NEWEST_VERSION)
BIN := $(VENV)/bin
COMPILE := $(BIN)/uv pip compile --quiet --system-certs --generate-hashes --no-annotate \
	--custom-compile-command "make lock"
LOCK := $(COMPILE) pyproject.toml --universal --python-version 3.11 --fork-strategy fewest
# A harness's lock holds only what it adds to the locks before it.
LOCK_HARNESS := $(COMPILE) --python-version 3.11 --python-platform linux --constraints requirements/dev.txt \
	--excludes requirements/runtime.txt
INSTALL_HARNESSES := $(BIN)/uv pip install --quiet --system-certs --no-deps --python .venv-harnesses/bin/python
# A file's tests stay in one process, so that its fixtures are built once. tests/conftest.py sets the order.
PARALLEL := -n $(JOBS) --dist loadfile --no-loadscope-reorder

# The tests start hundreds of commands, and each would compile its source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run image test quick newest lint format bench record lock runtime dev harnesses

run: runtime
	@sh scripts/run-example.sh $(BIN)

image: runtime
	$(BIN)/python -m runner.container

test: lint harnesses
	$(BIN)/pytest $(PARALLEL) $(ARGS)

quick: lint
	$(BIN)/pytest $(PARALLEL) -m "not slow and not image" $(ARGS)

# The sandbox and the judges depend on the interpreter, so they are also tested on the newest one.
newest:
	@sh scripts/install.sh "$(NEWEST)" .venv-newest newest
	.venv-newest/bin/pytest $(PARALLEL) -m "not slow and not image" tests/sandbox tests/judges $(ARGS)

lint: dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: dev
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

bench: runtime
	$(BIN)/python -m benchmarks $(ARGS)

# After a correction: the digests of the real samples' code and verdicts.
record: dev
	$(BIN)/python -m tests.real_runs

# The first file decides the versions; the next two are parts of it. ARGS=--upgrade moves them.
lock: dev
	$(LOCK) --all-extras --group dev --output-file requirements/dev.txt $(ARGS)
	$(LOCK) --all-extras --constraints requirements/dev.txt --output-file requirements/image.txt
	$(LOCK) --group install --constraints requirements/dev.txt --output-file requirements/runtime.txt
	$(COMPILE) pyproject.toml --group newest --python-version $(NEWEST_VERSION) --python-platform linux \
		--only-binary :all: --output-file requirements/newest.txt $(ARGS)
	$(LOCK_HARNESS) --group inspect --output-file requirements/inspect.txt $(ARGS)
	$(LOCK_HARNESS) --group lm-eval --excludes requirements/inspect.txt --constraints requirements/inspect.txt \
		--output-file requirements/lm-eval.txt $(ARGS)
	$(COMPILE) benchmarks/peers.in --python-version 3.12 --python-platform linux --excludes benchmarks/peers-unused.in \
		--constraints requirements/image.txt --output-file benchmarks/peers.txt
	$(COMPILE) benchmarks/peers-bare.in --python-version 3.12 --no-deps --output-file benchmarks/peers-bare.txt

# Inspect and lm-eval, for the tests of the plugins.
harnesses: dev
	@test -x .venv-harnesses/bin/python || $(BIN)/uv venv --quiet --python $(BIN)/python .venv-harnesses
	$(INSTALL_HARNESSES) --require-hashes $(foreach lock,runtime inspect lm-eval,--requirement requirements/$(lock).txt)
	$(INSTALL_HARNESSES) --no-build-isolation --editable .

runtime dev:
	@sh scripts/install.sh "$(PYTHON)" "$(VENV)" $@
