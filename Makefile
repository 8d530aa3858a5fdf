PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)
# The tests start Ansible hundreds of times, and each start would compile the collection again.
unexport PYTHONDONTWRITEBYTECODE

DEMO := build/demo
DEMO_FAULTS := gpu03:ecc_dbe:5 gpu07:off_bus:2 gpu11:fm_down gpu14:app_xid:1 gpu17:remap_failure:3 gpu20:thermal:6 \
	gpu23:persistence_off gpu26:ib_down:4 gpu28:driver_drift gpu31:unreachable \
	$(addsuffix :busy,gpu01 gpu02 gpu04 gpu05 gpu09 gpu10 gpu12 gpu13 gpu20 gpu21 gpu22)

.PHONY: setup demo test test-playbooks test-system lint bench clean

setup: .venv/installed

.venv/installed: requirements-dev.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check -r requirements-dev.txt
	$(BIN)/pip install --quiet --disable-pip-version-check --no-deps --no-build-isolation -e .
	touch $@

# Both fleets have faults, so the commands are expected to exit 2.
demo: setup
	@rm -rf $(DEMO)
	@echo "Triage of 32 SIMULATED nodes. No GPU is needed, and none is touched."
	@$(BIN)/gpufleet sim create $(DEMO) $(addprefix --fault ,$(DEMO_FAULTS)) >/dev/null
	@$(BIN)/gpufleet triage -i $(DEMO)/inventory.yml; test $$? -eq 2
	@echo; echo "Why jobs failed in eight SIMULATED weeks, on another 32 nodes."
	@$(BIN)/gpufleet sim create $(DEMO)/history --history 8 >/dev/null
	@$(BIN)/gpufleet job-failures -i $(DEMO)/history/inventory.yml -e gpufleet_output_dir=$(DEMO)/history/reports; test $$? -eq 2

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
