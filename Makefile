# metal3-dev-env's targets, and the project's own checks.

BIN := .venv/bin
SHELL_SCRIPTS = $(shell git grep -lE '^(\#!.*\b(ba)?sh\b|\# shellcheck shell=)')

.PHONY: setup lint check check-matrix lock

setup:
	@./devenv-cli --setup dev

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	PATH="$(CURDIR)/$(BIN):$$PATH" ansible-lint --offline -q playbooks </dev/null
	shellcheck $(SHELL_SCRIPTS)

check: lint
	$(BIN)/pytest

check-matrix: setup
	$(BIN)/pytest -m matrix

LOCK := $(BIN)/uv pip compile --quiet --generate-hashes --no-header --no-annotate --python-version 3.11

lock:
	$(LOCK) --extra libvirt pyproject.toml -o requirements/devenv.txt
	$(LOCK) --extra libvirt --group dev -c requirements/devenv.txt pyproject.toml -o requirements/dev.txt
