import pytest

from ansible_collections.gpufleet.diagnostics.plugins.plugin_utils._report.job_answer import commands_to_paste


@pytest.mark.parametrize(("job", "offered"), [("4812", True), ("400_2", True), ("3d-vision/train", False)])
def test_scancel_is_offered_for_a_hung_slurm_job_alone(job, offered):
    lines = commands_to_paste({"next_steps": [], "slow_job": {"id": job}, "job": {"hang": {"ranks": [3]}}})
    assert any(line.endswith(f"scancel {job}") for line in lines) == offered
