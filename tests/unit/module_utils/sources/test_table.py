"""Whatever is missing from a check fails here."""

import ast
import re
import typing

import pytest

from ansible_collections.gpufleet.diagnostics.plugins.module_utils._base.vocabulary import PART_KINDS
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._catalogs.findings import KINDS, kind_of, remedy_for
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._catalogs.kernel_messages.table import (
    LOGGED_FINDINGS,
)
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._model import fact_results, results
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._probes.by_name import PROBES
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._sources.source import Probe
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._sources.table import SOURCES
from tests.support import PROJECT, REPORT_SCHEMA, SimNode

ENGINE = PROJECT / "plugins/module_utils"
RULE_FILES = sorted((ENGINE / "_rules").glob("[a-z]*.py"))
WIRING = "".join(path.read_text() for path in (ENGINE / "_sources").glob("*.py"))
DECLARED = [finding for source in SOURCES for finding in source.findings]
# Their output tells of a test or a job, and no triage captures it.
NOT_OF_A_NODE = {"nccl_tests", "nvbandwidth", "sacct"}


def first_arguments(paths, *functions):
    for node in (node for path in paths for node in ast.walk(ast.parse(path.read_text()))):
        called = isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in functions
        if called and node.args and isinstance(node.args[0], ast.Constant):
            yield node.args[0].value


def test_every_finding_of_a_triage_has_one_source():
    of_triage = [name for name, kind in KINDS.items() if kind.origin == "triage"]
    # The kernel log may show a fault that another source reads too.
    assert [name for name in of_triage if not 1 <= DECLARED.count(name) <= 1 + (name in LOGGED_FINDINGS)] == []


def test_a_source_declares_only_findings_of_the_catalog():
    hidden = {finding for source in SOURCES for findings in source.gaps.values() for finding in findings}
    assert {*DECLARED, *hidden} - set(KINDS) == {"xid.N", "sxid.N"}


def test_a_rule_raises_only_findings_that_a_source_declares():
    assert set(first_arguments(RULE_FILES, "finding")) <= set(DECLARED)


def test_every_finding_of_a_triage_is_raised_somewhere():
    code = "".join(path.read_text() for path in [*RULE_FILES, ENGINE / "_verdict/history.py"])
    spelt_out = [name for name, kind in KINDS.items() if kind.origin == "triage" and not name.startswith("dcgm.")]
    by_tables = {*LOGGED_FINDINGS, *(kind.while_starting for kind in KINDS.values())}
    assert [name for name in spelt_out if f'"{name}"' not in code and name not in by_tables] == []


def test_every_rule_is_in_a_source():
    rules = [name for path in RULE_FILES for name in re.findall(r"^def (check_\w+)", path.read_text(), re.MULTILINE)]
    assert [name for name in rules if len(re.findall(rf"\b{name}\b", WIRING)) < 2] == []  # imported, and used


def test_every_parser_that_recognises_its_text_is_in_a_source():
    parsers = [path.stem for path in (ENGINE / "_parsers").glob("*.py") if "def looks_like" in path.read_text()]
    wired = {saved.looks_like.__module__.rpartition(".")[2] for source in SOURCES for saved in source.formats}
    wired |= set(re.findall(r"^    return (\w+)$", WIRING, re.MULTILINE))  # what a late_format loads
    assert set(parsers) - wired - NOT_OF_A_NODE == set()


def test_every_unchecked_entry_says_which_findings_it_hides():
    known = {name for source in SOURCES for name in (source.name, *source.gaps)}
    raised = first_arguments([*RULE_FILES, *(ENGINE / "_facts").glob("*.py")], "Unchecked", "skip")
    assert set(raised) - known == set()


def test_a_source_of_findings_about_other_parts_says_which_it_has_read():
    for source in SOURCES:
        read = set(source.findings) - set(LOGGED_FINDINGS if source.name == "kernel log" else ())
        kinds = {kind_of(finding).part for finding in read} - {"gpu", "switch", "node"}
        assert source.parts or not kinds, source.name


def test_sources_and_probes_name_each_other():
    assert {take.name for source in SOURCES for take in source.takes if isinstance(take, Probe)} == set(PROBES)


def test_no_two_sources_share_a_name_or_a_capture():
    names = [source.name for source in SOURCES]
    captures = [take.capture for source in SOURCES for take in source.takes if not isinstance(take, Probe)]
    assert (len(set(names)), len(set(captures))) == (len(names), len(captures))


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.name)
def test_every_source_is_read_on_a_simulated_node(source, healthy):
    assert source.name not in [entry["check"] for entry in healthy["unchecked"]]


@pytest.mark.parametrize("name", KINDS)
def test_every_finding_has_its_runbook(name):
    assert (PROJECT / f"docs/runbooks/{KINDS[name].runbook}.md").is_file()


@pytest.mark.parametrize("part", sorted(set(PART_KINDS) - {"gpu", "switch", "node"}))
def test_a_finding_about_another_part_never_resets_a_gpu(part):
    assert {remedy_for(name, "reset_gpu", part) for name in (*KINDS, "xid.48", "not.known")} == {"none"}


def test_a_site_cannot_make_a_finding_about_the_host_reset_a_gpu():
    of_the_host = [name for name in (*KINDS, "not.known") if kind_of(name).part not in ("gpu", "switch")]
    assert {remedy_for(name, "reset_gpu", "node") for name in of_the_host} == {"none"}


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    return SimNode.create(tmp_path_factory.mktemp("sources") / "sim").check()


def test_results_have_the_declared_keys(sim):
    verdict = sim("ecc_dbe:1").check()
    facts, history = verdict["facts"], verdict["facts"]["history"]
    shapes = {
        results.FindingResult: verdict["findings"][0],
        fact_results.GpuFacts: facts["gpus"][0],
        fact_results.HostFacts: facts["host"],
        fact_results.KernelDriverFacts: facts["kernel_driver"],
        fact_results.PortFacts: facts["infiniband_ports"][0],
        fact_results.FabricManagerFacts: facts["fabric_manager"],
        fact_results.DiagFacts: facts["dcgm"],
        results.History: history,
    }
    for shape, value in shapes.items():
        assert set(value) == set(typing.get_type_hints(shape)), shape
    assert set(facts) >= results.PublishedFacts.__required_keys__
    assert set(REPORT_SCHEMA.schema["$defs"]["finding"]["properties"]) == set(verdict["findings"][0])


def test_no_difference_from_the_fleet_counts_as_resolved_while_its_reading_is_missing():
    hidden = {finding for source in SOURCES for findings in source.gaps.values() for finding in findings}
    assert [name for name in KINDS if name.startswith("fleet.") and name not in {*DECLARED, *hidden}] == []
