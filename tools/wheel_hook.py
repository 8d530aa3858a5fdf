"""Put the collection's top-level files into the wheel. `ansible-galaxy collection list` reads galaxy.yml."""

from __future__ import annotations

from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_FILES = ("galaxy.yml", "README.md", "CHANGELOG.md", "LICENSE")


class TopLevelFiles(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        # A force-include table would also reach an editable install, where this folder would hide the checkout.
        if version != "editable":
            for name in _FILES:
                build_data["force_include"][name] = f"ansible_collections/gpufleet/diagnostics/{name}"
