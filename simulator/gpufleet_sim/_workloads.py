"""What a job does on a simulated node's GPUs. None of it is a fault of the node."""

from __future__ import annotations

from ._state import Gpu, Node

# What differs from a job that runs well.
WORKLOADS: dict[str, dict[str, object]] = {
    "steady": {},
    "power_capped": {"power_limit_w": 200},
    "throttled": {"slowdown": "sw_thermal_slowdown", "warmth_c": 52},
    "one_busy_gpu": {},
    "starved": {"utilization": 31, "sm_active": 0.22, "tensor_active": 0.1},
    "small_kernels": {"sm_active": 0.12, "tensor_active": 0.03},
    "float32": {"tensor_active": 0.0},
    "memory_full": {"memory_percent": 98},
}


def start(node: Node, name: str) -> None:
    stop(node)
    node.workload = name
    for gpu in node.gpus:
        vars(gpu).update(WORKLOADS[name], busy=name != "one_busy_gpu" or gpu.index == 0)


def stop(node: Node) -> None:
    for gpu in node.gpus:
        if gpu.rank_does:
            gpu.rank_does, gpu.utilization = None, Gpu.utilization
        gpu.busy, gpu.left_by_job = False, None
        for name in WORKLOADS[node.workload]:
            vars(gpu).pop(name, None)
    node.workload = "steady"
