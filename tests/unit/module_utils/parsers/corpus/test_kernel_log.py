"""Real output of the kernel, against the values that were extracted from it independently."""

from collections import Counter

from ansible_collections.gpufleet.diagnostics.plugins.module_utils._parsers import (
    kernel_log,
)
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._parsers.text import bus_id
from tests.support import corpus, inspect

KERNEL_LOGS = ("dmesg", "kmsg", "kernel-bare", "journal-short", "syslog")


@corpus(*KERNEL_LOGS)
def test_kernel_log(text, expected):
    facts, log = inspect(text)["facts"], kernel_log.parse(text)

    def events(kind):
        return [event for event in log.events if event.kind == kind]

    for kind in ("xid", "sxid"):
        labels = {(label["code"], bus_id(label["pci"])): label["lines"] for label in expected[kind]}
        assert {(row["code"], row["bus_id"]): row["count"] for row in facts[f"{kind}s"]} == labels
    assert len(facts["incidents"]) == expected.get("incidents", len(facts["incidents"]))
    assert sorted({event.bus_id for event in events("off_bus")}) == expected.get("fallen_off_bus", [])
    assert bool(events("signature")) == expected.get("module_signature_rejected", False)
    assert [(e.bus_id, e.text) for e in events("aer")] == [(a["pci"], a["severity"]) for a in expected.get("aer", [])]
    assert [(e.pid, e.process) for e in events("oom_kill")] == [
        (k["pid"], k["name"]) for k in expected.get("oom_kills", [])
    ]
    failures = {(label["pci"], label["code"]): label["lines"] for label in expected.get("rm_init_adapter_failed", [])}
    assert Counter((event.bus_id, event.text) for event in events("init_failed")) == failures
    assert [v for event in events("api_mismatch") for v in event.text.split()] == list(
        expected.get("api_mismatch", {}).values()
    )
    assert sum(e.text.startswith("Fatal") for e in events("sxid")) == expected.get("sxid_fatal_lines", 0)
    if "time" in expected:
        assert facts["incidents"][0]["time"] == expected["time"]
    if "recovery_action" in expected:
        assert [e for e in events("xid") if e.code == 154][-1].text.endswith(f"({expected['recovery_action']})")
    if "gpu_uuid" in expected:
        assert ([*log.uuids.values()], [*log.serials.values()]) == ([expected["gpu_uuid"]], [expected["serial"]])
