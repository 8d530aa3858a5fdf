"""systemctl, nv-fabricmanager, and the ssh that fails to reach an unreachable node."""

from __future__ import annotations

from .._state import DCGM, FABRIC_MANAGER, PERSISTENCED, Node
from .main import Exit, read_options, spellings

_COMMANDS = {
    FABRIC_MANAGER: "/usr/bin/nvidia-fabricmanager-start.sh --mode start",
    PERSISTENCED: "/usr/bin/nvidia-persistenced --user nvidia-persistenced --verbose",
    DCGM: "/usr/bin/nv-hostengine -n --service-account nvidia-dcgm",
}
_SUB_STATES = {"active": "running", "failed": "failed", "inactive": "dead"}


def systemctl(node: Node, arguments: list[str]) -> int:
    options, words = read_options(
        arguments,
        spellings("--no-pager"),
        spellings("-p --property"),
        Exit(1, "systemctl: unrecognized option '{}'", on_stderr=True),
    )
    verb, *names = words or ["list-units"]
    names = [name.removesuffix(".service") for name in names]
    if verb == "show":
        wanted = options.get("property", "").split(",")
        shown = (
            [f"{k}={v}" for k, v in _properties(node, name).items() if k in wanted or wanted == [""]] for name in names
        )
        print("\n\n".join("\n".join(lines) for lines in shown))
        return 0
    if verb == "is-active":
        states = [node.units.get(name, "inactive") for name in names]
        print("\n".join(states))
        return 0 if "active" in states else 3
    raise Exit(1, f"Unknown command verb {verb}.", on_stderr=True)


def _properties(node: Node, name: str) -> dict[str, str]:
    state = node.units.get(name, "inactive")
    properties = {"Result": "exit-code" if state == "failed" else "success"}
    if name in node.units:
        command = _COMMANDS[name]
        properties["ExecStart"] = f"{{ path={command.split()[0]} ; argv[]={command} ; ignore_errors=no ; pid=0 }}"
    return {
        **properties,
        "Id": f"{name}.service",
        "LoadState": "loaded" if name in node.units else "not-found",
        "ActiveState": state,
        "SubState": _SUB_STATES[state],
        "UnitFileState": "enabled" if name in node.units else "",
        "StateChangeTimestampMonotonic": "40000000" if name in node.units else "0",
    }


def fabric_manager(node: Node, arguments: list[str]) -> int:
    if arguments not in (["-v"], ["--version"]):
        raise Exit(1, "the simulated nv-fabricmanager knows only --version", on_stderr=True)
    print(f"Fabric Manager version is : {node.fabric_manager_version}")
    return 0


def ssh(node: Node, arguments: list[str]) -> int:
    raise Exit(255, f"ssh: connect to host {node.name} port 22: No route to host", on_stderr=True)
