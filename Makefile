# metal3-dev-env's targets, and the project's own checks.

BIN := .venv/bin
SHELL_SCRIPTS = $(shell git grep -lE '^(\#!.*\b(ba)?sh\b|\# shellcheck shell=)')
# Without the files that are all for check-matrix, since pytest fails when it selects no test.
LAB_TESTS := $(shell grep -L '^pytestmark = pytest.mark.matrix' tests/e2e/embedded/test_*.py)
LAB_CHECKS := $(patsubst tests/e2e/embedded/test_%.py,check-labs-%,$(LAB_TESTS))

# As upstream, `make` builds a host lab unless the settings name another.
export DEVENV_PREFER_HOST_LAB ?= true
# CAPM3's scripts/ci-e2e.sh, which sets this variable, expects more of the machine than a lab.
ifdef CAPI_CONFIG_FOLDER
export DEVENV_SUITE ?= capm3
endif

.PHONY: all nodep ci_run install_requirements configure_host launch_mgmt_cluster verify prepull_images clean
.PHONY: provision verify_provision deprovision pivot repivot test
.PHONY: setup lint check check-parts check-labs check-host check-matrix check-pins lock $(LAB_CHECKS)

all nodep ci_run: ; ./devenv-cli up
install_requirements: ; ./devenv-cli prepare
configure_host: ; ./devenv-cli configure
launch_mgmt_cluster: ; ./devenv-cli launch
verify: ; ./devenv-cli verify
prepull_images: ; ./devenv-cli fetch
clean: ; ./devenv-cli down
provision: ; ./devenv-cli provision cluster
deprovision: ; ./devenv-cli deprovision cluster
pivot repivot: ; ./devenv-cli $@
verify_provision: ; ./devenv-cli verify --cluster

# This tests Metal3 on the lab that `make` has built. devenv's own tests are `make check`.
test:
	./devenv-cli provision cluster
	./devenv-cli pivot
	./devenv-cli verify --cluster
	./devenv-cli repivot
	./devenv-cli verify --cluster
	./devenv-cli deprovision cluster

setup:
	@./devenv-cli --setup dev
	@$(BIN)/python -m tests.support.set_up $(MAKECMDGOALS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	PATH="$(CURDIR)/$(BIN):$$PATH" ansible-lint --offline -q playbooks </dev/null
	shellcheck $(SHELL_SCRIPTS)

check: lint check-parts check-labs

check-parts: setup
	$(BIN)/pytest --ignore=tests/e2e

# A target for each file, such as check-labs-recovery, so that `make --jobs` spreads them evenly.
check-labs: $(LAB_CHECKS)

$(LAB_CHECKS): check-labs-%: setup
	$(BIN)/pytest tests/e2e/embedded/test_$*.py

check-host: setup
	$(BIN)/pytest -m "host and not matrix" tests/e2e/host

check-matrix: setup
	$(BIN)/pytest -m matrix

# It needs the internet, and so is no part of `make check`.
check-pins: setup
	$(BIN)/python -m maintenance.check_pins

LOCK := $(BIN)/uv pip compile --quiet --generate-hashes --no-header --no-annotate --python-version 3.11

lock:
	$(LOCK) pyproject.toml -o requirements/devenv.txt
	$(LOCK) --extra libvirt --group dev -c requirements/devenv.txt pyproject.toml -o requirements/dev.txt
