"""Carry the test of the fabric ports out from the controller, so that no node needs MPI or a login on another."""

from __future__ import annotations

import re
import time
import uuid
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from ...module_utils._load_tests.benchmarks import NOT_RUN
from ...module_utils._load_tests.nics.pairs import try_pair
from ...module_utils._load_tests.nics.search import MAX_ROUNDS, Member, Pairing, PortSearch, Trial
from ...module_utils._model.nic_results import NicTest, PlannedNode, Transfer, TransferResult
from .detached import say
from .forks import in_processes
from .other_host import OtherHost
from .scheduler_host import SchedulerHost, why_not_clear

_ADDRESS = re.compile(r"\w[\w.-]*")
_NODE_SETTINGS = ("root", "tool_path", "timeout", "state_dir", "policy", "expected")
_SERVER_ENDS_WITHIN_S = 10


class NicRounds:
    def __init__(self, action: Any, task_vars: Any, options: Mapping[str, Any]) -> None:
        self._options = options
        self._planned: dict[str, PlannedNode] = {node["host"]: node for node in options["plan"]}
        self._hosts = {host: OtherHost(action, task_vars, host) for host in self._planned}
        self._scheduler = SchedulerHost(action, task_vars)
        self._members: dict[str, Member] = {}

    def run(self) -> NicTest:
        result: NicTest = {"ports": {}, "untested": self._survey()}
        kinds: dict[object, dict[str, Member]] = {}
        for host, member in self._members.items():
            kinds.setdefault(member.kind, {})[host] = member
        searches = []
        for members in kinds.values():
            if len(members) > 1:
                searches.append(PortSearch(members))
            else:
                result["untested"].update(dict.fromkeys(members, "no other node that can be tested has such ports"))
        deadline = time.monotonic() + self._options["search_timeout"]
        for number in range(1, MAX_ROUNDS + 1):
            due = [(search, pairing) for search in searches for pairing in search.next_round()]
            if not due or time.monotonic() > deadline:
                break
            say("ports", f"round {number}: {sum(len(pairing.rails) for __, pairing in due)} pairs of ports")
            done = in_processes(self._try_pair, [pairing for __, pairing in due])
            for (search, __), trials in zip(due, done):
                search.enter(trials)
        for search in searches:
            result["ports"].update(search.results())
        return result

    def _survey(self) -> dict[str, str]:
        """Return why a host takes no part."""
        left_out = self._not_clear(list(self._planned))
        for host, node in self._planned.items():
            if not _ADDRESS.fullmatch(node["address"]):
                left_out[host] = f"'{node['address']}' is no host name or IPv4 address; set gpufleet_peer_address"
        hosts = [host for host in self._planned if host not in left_out]
        for host, said in zip(hosts, in_processes(partial(self._call, part="survey"), hosts)):
            if "ports" in said:
                self._members[host] = Member(self._planned[host], said["ports"])
            else:
                left_out[host] = _why(said)
        return left_out

    def _not_clear(self, hosts: Sequence[str]) -> dict[str, str]:
        if self._scheduler.kind == "none":
            return {}
        names = {host: self._planned[host]["name"] for host in hosts}
        read = self._scheduler.ask("read", [{"name": name} for name in names.values()], with_jobs=True)
        if read.get("failed"):
            return dict.fromkeys(hosts, str(read["msg"]))
        refusals = {host: why_not_clear(read["nodes"].get(name), "reservation") for host, name in names.items()}
        return {host: refusal for host, refusal in refusals.items() if refusal}

    def _call(self, host: str, **arguments: object) -> dict[str, Any]:
        node = self._hosts[host]
        own = node.settings(_NODE_SETTINGS)
        shared = {name: self._options[name] for name in ("search", "program")}
        return node.run("ib_write_bw", {**own, **shared, **arguments})

    def _try_pair(self, pairing: Pairing) -> list[Trial]:
        return try_pair(self._members, pairing, self._options["seconds"], partial(self._exchange, pairing))

    def _exchange(self, pairing: Pairing, sent: Sequence[Transfer], served: Sequence[Transfer]) -> list[TransferResult]:
        def not_run(host: str, why: str) -> list[TransferResult]:
            return [{"outcome": NOT_RUN, "gbps": None, "reason": f"{host}: {why}"} for __ in sent]

        def ask_server(**question: object) -> dict[str, Any]:
            server = self._hosts[pairing.server]
            return server.run("job_status", {"root": server.setting("root") or "/", "job": {**job, **question}})

        for host, refusal in self._not_clear([pairing.client, pairing.server]).items():
            return not_run(host, refusal)
        job = {"id": uuid.uuid4().hex}
        try:
            started = self._call(pairing.server, part="server", transfers=served, job=job)
            if started.get("failed") or started.get("unreachable"):
                return not_run(pairing.server, _why(started))
            address = self._planned[pairing.server]["address"]
            said = self._call(pairing.client, part="client", transfers=sent, server=address)
            if "measured" not in said:
                return not_run(pairing.client, _why(said))
            results: list[TransferResult] = said["measured"]
            if any(result["outcome"] == NOT_RUN for result in results):  # the client sees only that its server has gone
                complaints = dict(line.split(" ", 1) for line in ask_server(seen=0, wait_s=0).get("progress", ()))
                for transfer, result in zip(served, results):
                    complaint = complaints.get(str(transfer["tcp_port"]))
                    if complaint and result["outcome"] == NOT_RUN:
                        result["reason"] = f"{result['reason']}; on {pairing.server}, {complaint}"
            return results
        finally:
            ask_server(stop_within_s=_SERVER_ENDS_WITHIN_S)


def _why(result: Mapping[str, Any]) -> str:
    return " ".join(str(result.get("msg") or "its task failed").split())[:400]
