BIN := .venv/bin
READY := .venv/ready
# `make setup` links a supported Java there; the caller's JAVA_HOME may name an older one.
WITH_JAVA := JAVA_HOME="$(CURDIR)/.venv/jdk"
# Two processes, each with its own Kafka and PostgreSQL. The tests of a file share fixtures, so they run in
# one process. pytest-randomly shuffles files and tests, and xdist must not sort the files again by size.
PYTEST := $(WITH_JAVA) $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

.PHONY: help setup demo compose lint test test-all lock dictionary bench soak faults

help: ## List the targets
	@grep -E '^[a-z-]+:.*## ' Makefile | sed -E 's/:.*## /\t/' | expand -t 14

setup: $(READY) ## Create the virtual environment, and install missing runtimes and system packages
	@sh scripts/system-packages.sh services
	@sh scripts/java-runtime.sh

$(READY): .python-version requirements.lock pyproject.toml
	@sh scripts/virtual-environment.sh
	@touch $@

demo: setup ## Run the platform on a simulated fleet; pass options as ARGS="--cbs-dir DIR"
	$(WITH_JAVA) $(BIN)/stroomlijn demo $(ARGS)

compose: ## Run the platform and Metabase in Docker, generating missing passwords in .env
	@sh scripts/compose-passwords.sh
	docker compose up --build --wait --scale metabase-sync=0
	docker compose run --build --rm --no-deps metabase-sync

lint: $(READY) ## Check style, types, SQL and the import contracts between packages
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/sqlfluff lint dbt warehouse dashboards
	$(BIN)/lint-imports

test: setup lint ## Lint, then run the tests not marked slow, on real Kafka and PostgreSQL
	@sh scripts/system-packages.sh tests
	$(PYTEST) -m "not slow" $(ARGS)

test-all: setup lint ## Lint, then run all tests in random order; ARGS="--randomly-seed=N" repeats an order
	@sh scripts/system-packages.sh tests
	$(PYTEST) $(ARGS)

faults: setup ## Inject 200 faults during 20 million readings, and verify that none is lost or duplicated
	$(WITH_JAVA) $(BIN)/python -m tests.faults.long_run $(ARGS)

bench: setup ## Compare the worker with other stream engines; pass options as ARGS="--help"
	$(WITH_JAVA) $(BIN)/python -m benchmarks.compare $(ARGS)

soak: setup ## Load the worker for 20 minutes, and verify that throughput, memory and table sizes are stable
	$(WITH_JAVA) $(BIN)/python -m benchmarks.soak $(ARGS)

lock: $(READY) ## Regenerate requirements.lock from pyproject.toml; ARGS="--upgrade" moves every pin
	$(BIN)/uv pip compile -q pyproject.toml --extra dev --universal --python-version $$(cat .python-version) \
		--no-header --no-annotate -o requirements.lock $(ARGS)

dictionary: $(READY) ## Generate docs/data-dictionary.md from the dbt project
	$(BIN)/python -m scripts.data_dictionary
