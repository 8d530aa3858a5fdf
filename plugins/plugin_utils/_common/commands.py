"""Commands that a report suggests, written so that they work as they stand."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from ...module_utils._base.host_names import pair_up
from .paths import ROOT


class Site(NamedTuple):
    """What a command needs to know of the run that suggests it."""

    options: Sequence[str] = ()  # such as the inventory
    hosts: Mapping[str, str] = MappingProxyType({})  # the inventory's name for each of the scheduler's
    output_dir: str = "gpufleet-reports"

    def playbook(self, name: str, *words: str) -> str:
        return shlex.join(["ansible-playbook", _playbook_argument(name), *self.options, *words])

    def gpufleet(self, command: str, hosts: Iterable[str], *words: str) -> str:
        return shlex.join(["gpufleet", command, *self.options, "-l", ",".join(hosts), *words])

    def inventory_names(self, nodes: Iterable[str]) -> dict[str, str]:
        """A node that the inventory lacks keeps the scheduler's name."""
        names = {node: node for node in nodes}
        return {**names, **{node: self.hosts[name] for node, name in pair_up(names, self.hosts).items()}}


def _playbook_argument(name: str) -> str:
    """A checkout's playbooks cannot be called by their collection name: a link to them would be a loop."""
    folder = ROOT / "playbooks"
    is_a_checkout = (folder / "collections").is_dir()
    return f"{folder}/{name}.yml" if is_a_checkout else f"gpufleet.diagnostics.{name}"
