PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
# The tests start Ansible hundreds of times, and each start would compile the collection again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: setup demo docs test test-playbooks test-system lint bench clean

setup: .venv/installed

.venv/installed: requirements-dev.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -r requirements-dev.txt
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --no-build-isolation -e .
	touch $@

demo: setup
	@rm -rf build/demo
	@$(BIN)/gpufleet demo build/demo

docs: setup
	$(BIN)/python -m tools.reference

test: setup
	$(BIN)/pytest -q -n 2 --dist loadgroup

test-playbooks: setup
	$(BIN)/pytest -q -n 2 --dist loadgroup tests/playbooks
	$(BIN)/molecule --base-config extensions/molecule/config.yml test --all

test-system: setup
	$(BIN)/pytest -q -n 2 --dist loadfile tests/system

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	ANSIBLE_COLLECTIONS_PATH=$(CURDIR)/playbooks/collections $(BIN)/ansible-lint --offline

bench: setup
	$(BIN)/python -m benchmarks.triage_over_ssh
	$(BIN)/python -m benchmarks.bundle_over_ssh
	$(BIN)/python -m benchmarks.gate
	$(BIN)/python -m benchmarks.job_log
	$(BIN)/python -m benchmarks.many_jobs
	$(BIN)/python -m benchmarks.attribution_accuracy

clean:
	rm -rf .venv build dist gpufleet-reports playbooks/gpufleet-reports
