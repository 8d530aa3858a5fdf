import shutil
import time

from tests.support import BUS, ids, run, xid

IMPORTER = "/lib/systemd/systemd-journal-remote"


def test_the_real_journalctl_accepts_the_probe_and_its_output_is_read(sim, tmp_path):
    node, now = sim(), int(time.time() * 1e6)
    entries = [("a" * 32, now - 10**10, xid(48, gpu=1)), (node.state.boot_id, now - 10**8, xid(79, gpu=2))]
    export = "".join(
        f"__REALTIME_TIMESTAMP={when}\n__MONOTONIC_TIMESTAMP=5000000\n_BOOT_ID={boot}\n_TRANSPORT=kernel\nMESSAGE={line.split('] ')[1]}\n"
        for boot, when, line in entries
    )
    done = run(IMPORTER, "--output", tmp_path / "node.journal", "-", stdin=export.encode())
    assert done.returncode == 0, done.text
    node.replace_tool("journalctl", f'exec {shutil.which("journalctl")} --file "{tmp_path}/node.journal" "$@"')
    result = node.check()
    assert (result["facts"]["kernel_log_source"], ids(result)[0], result["findings"][0]["gpu"]) == (
        "journal",
        "xid.79",
        BUS[2],
    )
    assert [(i["codes"], i["boot"], i["uptime_s"]) for i in result["facts"]["incidents"]] == [
        ([48], -1, 5),
        ([79], 0, 5),
    ]
