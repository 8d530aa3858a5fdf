"""Drives, arrays, file systems and mounts. tests/system has a mount that really blocks."""

import pytest

from ansible_collections.gpufleet.diagnostics.plugins.module_utils._model.policy import PolicyError, load_policy
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._system.engine_copy import state_folder_of
from ansible_collections.gpufleet.diagnostics.plugins.module_utils._triage.storage_facts import storage_facts
from gpufleet_sim._storage import STORAGE_FAULTS
from tests.support import corpus_text, ids, inspect, needs_corpus, reasons, verdict

SITE = {"mounts": ["/shared"], "nvme_drives": 2}
IMPATIENT = {"thresholds": {"mount_answer_s": 1}}
# fault: (status, action, the one finding, its part)
POLICY = {
    "nvme_dead": ("faulty", "service", "disk.dead", "nvme1"),
    "nvme_missing": ("faulty", "service", "disk.missing", None),
    "nvme_read_only": ("faulty", "service", "disk.read_only", "nvme1"),
    "nvme_no_spare": ("degraded", "service", "disk.failing", "nvme1"),
    "nvme_worn": ("degraded", "monitor", "disk.warning", "nvme1"),
    "nvme_resetting": ("degraded", "monitor", "disk.not_ready", "nvme1"),
    "nvme_timeouts": ("degraded", "monitor", "disk.timeouts", "nvme1"),
    "disk_errors": ("degraded", "monitor", "disk.errors", "nvme1"),
    "raid_failed": ("faulty", "service", "raid.failed", "md1"),
    "raid_degraded": ("degraded", "service", "raid.degraded", "md0"),
    "raid_rebuilding": ("degraded", "monitor", "raid.rebuilding", "md0"),
    "raid_inactive": ("degraded", "monitor", "raid.inactive", "md127"),
    "fs_stopped": ("faulty", "service", "filesystem.stopped", "md0"),
    "fs_errors": ("degraded", "monitor", "filesystem.errors", "md0"),
    "mount_missing": ("faulty", "fix_config", "mount.missing", "/shared"),
    "mount_hung": ("faulty", "fix_config", "mount.hung", "/shared"),
    "mount_stale": ("faulty", "fix_config", "mount.hung", "/shared"),
    "mount_read_only": ("faulty", "fix_config", "mount.read_only", "/shared"),
    "root_full": ("faulty", "fix_config", "mount.full", "/"),
    "root_no_inodes": ("faulty", "fix_config", "mount.full", "/"),
    "root_filling": ("degraded", "monitor", "mount.filling", "/"),
    "nfs_silent": ("degraded", "monitor", "mount.server_silent", "nfs02"),
    "lustre_evicted": ("degraded", "monitor", "mount.evicted", "scratch"),
}


def check(node, policy=None, expected=SITE):
    return node.check(policy, expected, diag_level=0)


def dmesg(*lines):
    return "".join(f"[{1000 + number:12.6f}] {line}\n" for number, line in enumerate(lines))


@pytest.mark.parametrize("fault", STORAGE_FAULTS)
def test_each_fault_gives_one_finding_about_its_part(sim, fault):
    status, action, finding_id, part = POLICY[fault]
    node = check(sim(fault), IMPATIENT if fault == "mount_hung" else None)
    assert (verdict(node), ids(node)) == ((status, action), [finding_id])
    (finding,) = node["findings"]
    assert finding["evidence"] and finding["confirm"] and not {"PATH", "DRIVE"} & set(finding["confirm"].split("/"))
    assert finding["subject"]["id"] == part if part else finding["subject"]["kind"] == "node"


@pytest.mark.parametrize(
    "lines",
    [
        ["nvme nvme0: I/O tag 12 (100c) QID 3 timeout, completion polled"],
        ["nvme nvme0: Shutdown timeout set to 8 seconds"],
        ["operation not supported error, dev nvme0n1, sector 2048 op 0x9:(WRITE_ZEROES) flags 0x0"],
        ["I/O error, dev loop4, sector 0 op 0x0:(READ) flags 0x0", "Aborting journal on device loop4-8."],
        ["blk_update_request: I/O error, dev sr0, sector 0", "I/O error, dev fd0, sector 0 op 0x0:(READ)"],
        ["EXT4-fs (nvme0n1p2): re-mounted. Opts: errors=remount-ro"],
        ["XFS (nvme2n1): User initiated shutdown received. Shutting down filesystem"],
        ["nfs: server nfs01 not responding, still trying", "nfs: server nfs01 OK"],
    ],
)
def test_harmless_lines_give_no_finding(lines):
    assert ids(inspect(dmesg("Linux version 6.8.0-79-generic (buildd@build) #79", *lines))) == []


def test_only_the_server_that_answered_again_is_cleared():
    silent = "nfs: server {} not responding, still trying"
    node = inspect(dmesg(silent.format("a"), silent.format("b"), "nfs: server a OK"))
    assert [finding["subject"]["id"] for finding in node["findings"]] == ["b"]


def test_a_monthly_check_and_firmware_metadata_are_no_fault():
    text = """Personalities : [raid1]
md126 : active raid1 sda[1] sdb[0]
      890806272 blocks super external:/md127/0 [2/2] [UU]
      [=>...................]  check =  5.1% (45431119/890806272) finish=70.1min speed=200000K/sec

md127 : inactive sdb[1](S) sda[0](S)
      10402 blocks super external:imsm
"""
    node = inspect(text)
    assert (ids(node), len(node["facts"]["raid"])) == ([], 2)


@needs_corpus
def test_real_captures():
    assert ids(inspect(corpus_text("host/smartctl-no-spare-left.json"))) == ["disk.failing"]
    table = inspect(corpus_text("host/mountinfo-fuse.txt"))
    assert (ids(table), bool(table["facts"]["mounts"])) == ([], True)


def test_a_drive_that_vanished_is_missed_until_the_inventory_says_so(sim):
    node = sim()
    assert ids(check(node, expected=None)) == []
    (finding,) = check(node.fault("nvme_missing"), expected=None)["findings"]
    assert (finding["id"], "serial S666NE0T011" in finding["evidence"][0]) == ("disk.missing", True)
    assert "disk.missing" not in ids(check(node, expected={"nvme_drives": 1}))


def test_a_volume_of_a_cloud_never_drains_the_node(sim):
    node = sim("nvme_dead").write("sys/class/nvme/nvme1/model", "Amazon Elastic Block Store\n")
    assert check(node, expected=None)["status"] == "degraded"


def test_a_dead_drive_is_still_held_after_a_reboot(sim):
    node = sim("nvme_dead")
    check(node)
    after = check(node.change(storage_faults=()).reboot())
    assert (after["status"], [hold["subject"]["id"] for hold in after["holds"]]) == ("faulty", ["nvme1"])


def test_a_mount_is_held_until_it_has_been_read_again(sim):
    node = sim("mount_missing")
    check(node)
    assert check(node, expected=None)["status"] == "faulty"  # a run without the inventory does not look at it
    assert check(node.change(storage_faults=()))["status"] == "healthy"


def test_a_mount_may_come_late_after_a_boot(sim):
    node = check(sim("mount_missing"), {"thresholds": {"startup_grace_s": 10**7}})
    assert (node["status"], ids(node)) == ("degraded", ["mount.starting"])


@pytest.mark.parametrize(
    ("fault", "declared", "found"),
    [
        ("mount_read_only", {"read_only": True}, []),
        ("mount_stale", None, ["mount.server_silent"]),
        (None, {"type": "nfs", "source": "nfs01:/shared/"}, []),
        (None, {"type": "lustre"}, ["mount.missing"]),
        (None, {"min_free_gib": 1000}, ["mount.full"]),
    ],
)
def test_the_declaration_decides(sim, fault, declared, found):
    expected = declared and {"mounts": [{"path": "/shared/", **declared}]}
    assert ids(check(sim(*filter(None, [fault])), expected=expected)) == found


@pytest.mark.parametrize("script", ["echo \"stat: cannot read '/shared': Permission denied\" >&2; exit 1", "echo what"])
def test_an_answer_that_is_not_understood_is_unchecked(sim, script):
    node = check(sim().replace_tool("stat", script))
    assert (ids(node), node["areas"]["storage"], "/shared" in reasons(node)) == ([], "partly", True)


@pytest.mark.parametrize("mounts", ["/shared", ["shared"], [{"type": "nfs"}], [{"path": "/a", "readonly": True}]])
def test_a_mistake_in_the_declaration_is_refused(mounts):
    with pytest.raises(PolicyError, match=r"expected\.mounts"):
        load_policy(expected={"mounts": mounts})


def test_the_area_can_be_switched_off(sim):
    node = check(sim("nvme_dead", "mount_missing"), {"areas": {"storage": False}})
    assert (ids(node), node["areas"]["storage"]) == ([], "off")


def test_the_facts_alone(sim):
    facts = storage_facts(sim("mount_stale").node(), ["/shared"])
    assert [(one["path"], one["usage"] and one["usage"]["used_percent"]) for one in facts["mounts"]] == [
        ("/", 47.3),
        ("/shared", None),
    ]
    assert "Stale file handle" in facts["unanswered"]["/shared"]
    assert [log["spare_percent"] for log in facts["drive_health"]] == [100, 100]


@pytest.mark.parametrize(
    ("mount", "folder"), [("nfs01:/state /var/lib nfs4", "run"), ("/dev/md1 /var/lib xfs", "var/lib")]
)
def test_the_copy_of_the_engine_is_kept_off_file_servers(tmp_path, mount, folder):
    (tmp_path / "proc/1").mkdir(parents=True)
    (tmp_path / "proc/1/mounts").write_text(f"/dev/md0 / ext4 rw 0 0\n{mount} rw 0 0\n")
    assert state_folder_of(str(tmp_path), "/var/lib/gpufleet") == f"{tmp_path}/{folder}/gpufleet"


def test_a_lustre_target_that_cannot_be_reached_until_it_is_back():
    client = "scratch-OST0004-osc-ffff9a1c"
    failed = (
        "[ 5000.000001] Lustre: 812:0:(client.c:2116:ptlrpc_expire_one_request()) @@@ Request sent has failed due to "
        f"network error: [sent 1/real 1]  req@00000000aa x17/t0(0) o8->{client}@10.2.0.9@tcp:28/4 lens 520/544\n"
    )
    assert ids(inspect(failed)) == ["mount.server_silent"]
    assert ids(inspect(f"{failed}[ 5100.000001] Lustre: {client}: Connection restored to 10.2.0.9@tcp\n")) == []
