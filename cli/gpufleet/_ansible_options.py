"""What every subcommand that starts Ansible gives it."""

from __future__ import annotations

import configparser
import os
import re
import subprocess
import sysconfig
import tempfile
from collections.abc import Iterable
from pathlib import Path

from ansible.config.manager import ConfigManager, find_ini_config_file

from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._common.escaping import printable
from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._common.paths import ROOT

from ._exit import UserError
from ._host_lists import expand_limit

_LINES_OF_AN_ERROR = 30


def inventory_options(sources: Iterable[str]) -> list[str]:
    return [word for source in sources for word in ("-i", _existing(source))]


def _existing(source: str) -> str:
    if "," not in source and not os.path.exists(source):
        raise UserError(f"the inventory {source} does not exist")
    return source


def has_a_default_inventory() -> bool:
    """Whether ansible.cfg or the environment names one, or Ansible's own file holds more than its comments."""
    sources, origin = ConfigManager().get_config_value_and_origin("DEFAULT_HOST_LIST")
    if origin != "default":
        return True
    own = Path(sources[0])
    return own.is_dir() or (own.is_file() and bool(re.search(r"(?m)^\s*[^#\s]", own.read_text(errors="replace"))))


def environment() -> dict[str, str]:
    """Use the user's ansible.cfg, or else the collection's. Forks and pipelining get defaults if it sets none."""
    ours, theirs = ROOT / "playbooks" / "ansible.cfg", find_ini_config_file()
    environment = {"PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])}
    # Left alone, ansible-runner turns host key checking off.
    defaults = {"forks": "64", "pipelining": "true", "host_key_checking": "true"}
    parser = configparser.ConfigParser(inline_comment_prefixes=(";",), interpolation=None, strict=False)
    try:
        parser.read(theirs or ours)
    except configparser.Error as error:
        raise UserError(f"{theirs} is not valid: {error}") from error
    for key, default in defaults.items():
        given = next((parser[name][key] for name in parser.sections() if key in parser[name]), default)
        environment[f"ANSIBLE_{key.upper()}"] = os.environ.get(f"ANSIBLE_{key.upper()}", given)
    return environment if theirs else {**environment, "ANSIBLE_CONFIG": str(ours)}


def error_in(output: str) -> str:
    """The end of Ansible's output. After a bad option it prints its whole help, in which only one line matters."""
    lines = output.strip().splitlines()
    is_usage = any(line.startswith("usage:") for line in lines)
    shown = [line for line in lines if "error:" in line] if is_usage else lines[-_LINES_OF_AN_ERROR:]
    return "\n".join(map(printable, shown))


def limit_for_ansible(limit: str, options: list[str]) -> str:
    return expand_limit(limit, lambda: _list_hosts(options))


def _list_hosts(options: list[str]) -> list[str]:
    """Ask ansible-playbook, since any of the user's options may bear on the inventory."""
    with tempfile.NamedTemporaryFile("w", suffix=".yml") as play:
        play.write("- hosts: all")
        play.flush()
        command = ["ansible-playbook", play.name, "--list-hosts", *options]
        done = subprocess.run(command, env={**os.environ, **environment()}, capture_output=True, text=True, check=False)
    if done.returncode:
        raise UserError(f"the inventory's hosts could not be listed: {error_in(done.stderr)}")
    return done.stdout.rpartition("):\n")[2].split()
