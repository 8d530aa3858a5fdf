import json
import time

from tests.support import playbook, run
from tests.system.stacks import Slurm


def test_the_report_and_the_status_say_what_is_out_and_what_is_faulty_under_a_job(cluster, fleet):
    inventory, is_slurm = fleet(3, "gpu01:off_bus:2", "gpu03:off_bus:1"), isinstance(cluster, Slurm)
    before_the_drain = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - 1))
    if is_slurm:
        job = cluster.job("gpu01", "sleep 300")
        cluster.call("scontrol", "update", "NodeName=gpu02", "State=DRAIN", "Reason=new cable")
    else:
        job = "default/train"
        cluster.pod("train", "k8s-gpu01")
        cluster.call("kubectl", "cordon", "k8s-gpu02")
    done = playbook("triage.yml", inventory, gpufleet_bundle="never", **cluster.variables)
    busy, drained, idle = (node["scheduler"] for node in done.report["nodes"].values())
    assert ([one["id"] for one in busy["jobs"]], busy["takes_jobs"], idle["jobs"], idle["since"]) == (
        [job],
        True,
        [],
        None,
    )
    assert (drained["takes_jobs"], drained["ours"], drained["by"]) == (False, False, "root" if is_slurm else "kubectl")
    assert before_the_drain <= drained["since"] <= done.report["created"]

    site = {"gpufleet_output_dir": str(done.folder.parent), "gpufleet_max_drained": 1}
    variables = json.dumps({**cluster.variables, **site})

    def status(*options):
        return json.loads(run("gpufleet", "status", "-i", inventory, "-e", variables, "--json", *options).stdout)

    before = status()
    assert (before["faulty_in_service"], before["out"]) == (["gpu01", "gpu03"], ["gpu02"])
    assert run("sh", "-c", status("gpu01")["drain_command"]).returncode == 2
    # The budget counts the nodes that the status is not about, too.
    refused = status("gpu03")
    assert (refused["drain_command"], "budget of 1 is used up" in refused["over_budget"]["advice"]) == (None, True)
    assert run("sh", "-c", refused["over_budget"]["command"]).returncode == 2
    after = status()
    assert (after["faulty_in_service"], after["out"]) == ([], ["gpu01", "gpu03", "gpu02"])
    assert after["nodes"]["gpu01"]["scheduler"]["ours"]
