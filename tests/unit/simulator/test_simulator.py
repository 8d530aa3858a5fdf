import re
from xml.etree import ElementTree

import pytest
import yaml

from gpufleet_sim._faults import SimulationError
from gpufleet_sim._fleet import create
from tests.support import corpus_text, needs_corpus, run


def paths(element, prefix=""):
    # The lists of processes depend on what was running.
    children = [] if element.tag.endswith("processes") else element
    return {prefix + element.tag}.union(*(paths(child, f"{prefix}{element.tag}/") for child in children))


@needs_corpus
@pytest.mark.parametrize(
    ("model", "capture"),
    [
        ("h100", "h100-8x-580"),
        ("b200", "b200-8x-580"),
        ("a100", "a100-sxm4-1x-570"),
        ("v100", "v100s-8x-460"),
        ("l40s", "rtx4000-sff-ada-1x-595"),
    ],
)
def test_the_xml_has_the_elements_and_the_size_of_a_real_capture(sim, model, capture):
    ours, real = sim(model=model).output("nvidia-smi", "-q", "-x"), corpus_text(f"nvidia-smi-xml/{capture}.xml")
    assert paths(ElementTree.fromstring(ours)) == paths(ElementTree.fromstring(real))
    ours, real = (re.sub(r"(?m)^\s+", "", text) for text in (ours, real))
    assert 0.75 < (len(ours) / ours.count("<gpu id")) / (len(real) / real.count("<gpu id")) < 1.25


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("nvidia-smi --bogus", 255),
        ("nvidia-smi -q -x -i 9", 6),
        ("dcgmi diag -r 1 -j --bogus", 254),
        ("dcgmi diag -r nosuch -j", 198),
        ("journalctl --bogus", 1),
        ("systemctl bogus", 1),
    ],
)
def test_bad_arguments_are_rejected(sim, command, code):
    program, *arguments = command.split()
    assert run(sim().bin / program, *arguments).returncode == code


def test_a_remembered_answer_ends_with_the_state_that_gave_it(sim):
    node, query = sim(), ("--query-gpu=persistence_mode", "--format=csv,noheader", "-i", "0")
    assert [node.output("nvidia-smi", *query) for _ in range(2)] == ["Enabled\n"] * 2
    assert node.change(gpu=0, persistence=False).output("nvidia-smi", *query) == "Disabled\n"


def test_the_inventory_reaches_nothing_outside_the_fleet(tmp_path):
    groups = yaml.safe_load(create(tmp_path / "a fleet", 3, faults=["gpu02:thermal:1", "gpu03:busy"]).read_text())
    assert list(groups["suspect_nodes"]["hosts"]) == ["gpu02"]
    for name, variables in groups["gpu_nodes"]["hosts"].items():
        assert variables == {
            "gpufleet_root": f"{tmp_path}/a fleet/nodes/{name}/root",
            "gpufleet_tool_path": [f"{tmp_path}/a fleet/nodes/{name}/bin"],
        }
    assert run(tmp_path / "a fleet/nodes/gpu01/bin/nvidia-smi", "-L").stdout.count("GPU ") == 8


@pytest.mark.parametrize("fault", ["gpu09:thermal", "gpu01:nosuch", "gpu01:thermal:8", "gpu01", "gpu01:nvlink_down"])
def test_a_bad_request_writes_nothing(tmp_path, fault):
    with pytest.raises(SimulationError):
        create(tmp_path / "fleet", 2, "l40s", [fault])
    assert not (tmp_path / "fleet").exists()


def test_a_reboot_ends_a_leftover_process_for_good(sim):
    node = sim("leftover_process:3")
    assert node.state.gpus[3].left_by_job
    assert not any(gpu.left_by_job for gpu in node.reboot().state.gpus)
