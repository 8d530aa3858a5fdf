"""These tests use real software. A component that is missing fails them; .ci/run installs each."""

import os
from pathlib import Path

import pytest

from tests.support import PROJECT, SHARED, run

CACHE = Path(os.environ.get("GPUFLEET_TEST_CACHE", PROJECT / "build" / "stacks"))


@pytest.fixture(scope="session", params=["bookworm", "trixie"], ids=["driver 535", "driver 550"])
def real_smi(request):
    """(the folder of the real nvidia-smi, the environment that gives it a stand-in NVML with two faulty GPUs)"""
    if not (SHARED / "stacks").exists():
        pytest.skip("the stand-in NVML, which is no part of the project, is not beside the checkout")
    folder = CACHE / f"nvidia-{request.param}"
    if not (folder / "fake/libnvidia-ml.so.1").exists():
        done = run("bash", SHARED / "stacks/nvidia-up.sh", folder, request.param)
        assert done.returncode == 0, done.text
    return folder / "root/usr/lib/nvidia/current", {"LD_LIBRARY_PATH": str(folder / "fake")}
