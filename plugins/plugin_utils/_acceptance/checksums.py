"""Compare the compute stage's results between nodes, which decides where a node has too few GPUs for a majority."""

from __future__ import annotations

from collections.abc import Mapping

from ...module_utils._load_tests.acceptance.compute import majority
from ...module_utils._load_tests.acceptance.results import CHECKSUM, FAIL, INCOMPLETE, PASS, RESULTS
from ...module_utils._model.load_results import AcceptanceTest
from ...module_utils._model.results import Verdict


def compare_checksums(nodes: Mapping[str, Verdict], least_peers: int) -> None:
    """Only like GPUs under the same driver and PyTorch need give the same bits."""
    groups: dict[tuple[str | None, ...], list[tuple[AcceptanceTest, AcceptanceTest]]] = {}
    for node in nodes.values():
        tests = {test["id"]: test for test in node["acceptance"]["tests"]}
        if CHECKSUM in tests:
            results, checksum = tests[RESULTS], tests[CHECKSUM]
            kind = (node["facts"]["driver_version"], results["conditions"], checksum["conditions"])
            groups.setdefault(kind, []).append((results, checksum))
    for group in (group for group in groups.values() if len(group) >= least_peers):
        votes = [checksum["value"] for results, checksum in group if results["result"] == PASS]
        usual = majority(votes) if len(votes) > 1 else None
        for results, checksum in group:
            if usual and results["result"] != FAIL:
                _hold_against(checksum, usual, f"{votes.count(usual)} of {len(group)} like nodes")
            elif not usual and len(set(votes)) > 1:
                checksum["result"] = INCOMPLETE
                checksum["detail"] = "like nodes give different results, so the test may be at fault"


def _hold_against(test: AcceptanceTest, usual: str, source: str) -> None:
    by_gpu = test.get("by_gpu", {})
    odd = [address for address, checksum in by_gpu.items() if checksum != usual]
    test["comparison"], test["threshold"], test["source"] = "==", usual, source
    if len(odd) == len(by_gpu) > 1:
        test["result"] = INCOMPLETE
        test["detail"] = f"all its GPUs give other results than {source}, so look at its libraries and settings"
    elif odd:
        test["result"], test["below_fleet"], test["gpus"] = FAIL, True, odd
        test["detail"] = f"in every run, other bits than on {source}"
    elif test["value"] == usual:
        test["result"] = PASS
