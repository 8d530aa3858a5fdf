import json
import re
import subprocess
import urllib.request

import yaml

from tests.support import BUS, PROJECT, node_in, playbook, run
from tests.system.conftest import CACHE
from tests.system.stacks import free_ports, until

TOOLS, MONITORING = CACHE / "prometheus/usr/bin", PROJECT / "monitoring"


def promtool(*arguments, **options):
    done = run(TOOLS / "promtool", *arguments, **options)
    assert done.returncode == 0, done.text


def scrape(folder):
    address = f"127.0.0.1:{free_ports(1)[0]}"
    options = ["--collector.disable-defaults", "--collector.textfile", f"--collector.textfile.directory={folder}"]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def read():
        try:
            return opener.open(f"http://{address}/metrics").read().decode()
        except OSError:
            return None

    with subprocess.Popen([TOOLS / "prometheus-node-exporter", f"--web.listen-address={address}", *options]) as server:
        try:
            until(read, "node-exporter")
            return read()
        finally:
            server.terminate()


def test_the_alert_rules_pass_their_tests():
    promtool("check", "rules", MONITORING / "alerts.yml")
    promtool("test", "rules", MONITORING / "alerts.test.yml")


def test_a_triages_metrics_serve_the_rules_and_the_dashboard(fleet, tmp_path):
    inventory = fleet(2, "gpu01:ecc_dbe:3", "gpu01:fm_down")
    assert playbook("triage.yml", inventory, gpufleet_metrics_dir="/textfile", gpufleet_bundle="never").returncode == 0
    for name in ("gpu02", "gpu01"):
        folder = node_in(inventory, name).root / "textfile"
        promtool("check", "metrics", stdin=(folder / "gpufleet.prom").read_bytes())
    served = scrape(folder).splitlines()
    assert {"node_textfile_scrape_error 0", 'gpufleet_node_status{status="faulty"} 1', "gpufleet_quarantines 1"} <= {
        *served
    }
    assert (
        f'gpufleet_finding{{action="reset_gpu",drain="true",gpu="{BUS[3]}",id="xid.48",layer="hardware"}} 1' in served
    )

    panels = json.loads((MONITORING / "grafana-dashboard.json").read_text())["panels"]
    queries = [target["expr"].replace("$instance", ".*") for panel in panels for target in panel["targets"]]
    samples = (line.split(" ") for line in served if line.startswith("gpufleet_"))
    test = {
        "interval": "1m",
        "input_series": [{"series": series, "values": value} for series, value in samples],
        "promql_expr_test": [{"expr": f"absent({query})", "eval_time": "0m", "exp_samples": []} for query in queries],
    }
    (tmp_path / "panels.yml").write_text(yaml.safe_dump({"tests": [test]}))
    promtool("test", "rules", tmp_path / "panels.yml")
    in_rules = set(re.findall(r"gpufleet_\w+", (MONITORING / "alerts.yml").read_text()))
    assert in_rules <= set(re.findall(r"gpufleet_\w+", "\n".join(served)))
