"""The command can be learnt from --help, and its flags arrive as variables."""

import json
import shlex

import pytest

from gpufleet import _main
from gpufleet._exit import UserError
from gpufleet._host_lists import expand_limit
from gpufleet._playbook_flags import as_typed, for_ansible
from tests.support import run

HOSTS = ["gpu01", "gpu02", "gpu10", "gpu11", "n1.east.example", "n2.east.example", "m1.east", "m1.west"]
COMMANDS = _main._build_parser()._subparsers._group_actions[0].choices


@pytest.mark.parametrize("name", COMMANDS)
def test_the_help_has_an_example_that_the_command_accepts(name, command):
    code, output, _ = command(name, "--help")
    example = output.split("Example:\n")[1].splitlines()[0]
    program, *words = shlex.split(example)
    assert (code, program, _main._build_parser().parse_args(words).command) == (0, "gpufleet", name)


def test_flags_become_variables_that_are_never_templated():
    words = ["--repair={{ 7*7 }}", "--allow-evict", "--scheduler=slurm"]
    arguments = _main._build_parser().parse_args(["return-to-service", *words])
    assert json.loads(for_ansible(arguments)[1]) == {
        "gpufleet_repair": {"__ansible_unsafe": "{{ 7*7 }}"},
        "gpufleet_allow_evict": True,
        "gpufleet_scheduler": {"__ansible_unsafe": "slurm"},
    }
    assert as_typed(arguments) == words


@pytest.mark.parametrize(
    ("limit", "expanded"),
    [
        ("gpu[01-02,10]", "gpu01,gpu02,gpu10"),
        ("gpu[10-11],suspect_nodes", "gpu10,gpu11,suspect_nodes"),
        ("n[1-2]", "n1.east.example,n2.east.example"),
        ("all,!gpu[01-02]", "all,!gpu01,!gpu02"),
        ("rack1,&gpu[01-02]", "rack1,&~(gpu01|gpu02)$"),
        *((same, same) for same in ("gpu_nodes[0]", "gpu_nodes[0:2]", "gpu_nodes[0-2]", "~gpu[01]+", "@retry", "a:b")),
    ],
)
def test_host_lists(limit, expanded):
    assert expand_limit(limit, lambda: HOSTS) == expanded


@pytest.mark.parametrize(
    ("limit", "complaint"),
    [("gpu[01-03]", "gpu03, which is no host"), ("m[1]", "m1.east or m1.west"), ("gpu[02-01]", "no list of numbers")],
)
def test_a_host_list_is_taken_whole_or_refused(limit, complaint):
    with pytest.raises(UserError, match=complaint):
        expand_limit(limit, lambda: HOSTS)


def test_a_run_with_flags_and_a_host_list(fleet, tmp_path):
    flags = ["-l", "gpu[01,03]", "--diag-level", "0", "--note", "0042", "--output-dir", tmp_path / "out"]
    done = run("gpufleet", "triage", "-i", fleet(3), *flags)
    report = json.loads((tmp_path / "out/latest/report.json").read_text())
    assert (done.returncode, list(report["nodes"]), report["note"]) == (0, ["gpu01", "gpu03"], "0042"), done.text


@pytest.mark.parametrize("words", [["triage"], ["triage", "-l", "gpu[01-02]"], ["status"]])
def test_a_flag_that_ansible_does_not_know_either_is_named(words, tmp_path):
    done = run("gpufleet", *words, "-i", "gpu01,", "--no-such-flag", cwd=tmp_path)
    assert (done.returncode, len(done.stderr.splitlines())) == (3, 1), done.text
    assert done.stderr.endswith("unrecognized arguments: --no-such-flag\n")
