"""One run of collect.yml, and what `inspect`, `report` and `case` make of it with the nodes gone."""

import gzip
import hashlib
import json
import shutil

import pytest

from gpufleet_sim import _fleet
from tests.support import BUS, ids, members, node_in, playbook, verdict, xid

pytestmark = pytest.mark.xdist_group("collect")
JOB_LOG = "gpu05:7:7 [0] NCCL WARN peer 10.20.30.40<5> in /home/marta/secretproject/train.py on gpu22\n"


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    faults = (
        "gpu01:disk_full",
        "gpu02:unreachable",
        "gpu03:driver_drift",
        "gpu04:app_xid:1",
        "gpu05:remap_failure:3",
        "gpu06:off_bus:2",
    )
    inventory = _fleet.create(tmp_path_factory.mktemp("collect") / "fleet", 6, "h100", faults)
    node_in(inventory, "gpu05").write("home/marta/job.log", JOB_LOG).write("home/marta/core.log", "\0\1marta")
    node_in(inventory, "gpu04").log(xid(31, gpu=1, process="<b>{{ 7*7 }}"))
    done = playbook("collect.yml", inventory, gpufleet_bundle_logs=["/home/*/*.log"])
    assert done.returncode == 0, done.text
    done.left = [
        path for place in ("var/tmp", "tmp", "var/lib") for path in inventory.parent.glob(f"nodes/*/root/{place}/*")
    ]
    shutil.rmtree(inventory.parent / "nodes")
    return done


def test_every_bundle_arrives_and_the_rest_are_named(done):
    assert sorted(path.name for path in (done.folder / "bundles").iterdir()) == [
        f"gpu0{n}.tar.gz" for n in (3, 4, 5, 6)
    ]
    assert (
        "No bundle from gpu01: no room on the node" in done.stdout
        and "No bundle from gpu02: unreachable" in done.stdout
    )
    for entry in (one for name in ("gpu03", "gpu05") for one in done.report["bundles"][name]["files"]):
        path = done.folder / entry["path"]
        assert (path.stat().st_mode & 0o777, hashlib.sha256(path.read_bytes()).hexdigest()) == (0o600, entry["sha256"])
    assert (done.left, done.report["finished"], len(list(done.folder.parent.glob("2*")))) == ([], True, 1)


def test_inspect_agrees_with_the_run_on_what_only_the_fleet_shows(done, command):
    for path in (done.folder / "bundles").iterdir():
        offline = json.loads(command("inspect", "--json", path)[1])
        assert offline == {**done.report["nodes"][path.name[:5]], "bundle": offline["bundle"]}
    assert ids(done.report["nodes"]["gpu03"]) == ["fleet.driver_version"]


def test_a_report_from_bundles_runs_and_bug_reports(done, command, tmp_path):
    def report(*sources):
        code, _, err = command("report", *sources, "-o", tmp_path / "out")
        assert code == 2, err
        return json.loads((tmp_path / "out/report.json").read_text())

    from_bundles = report(done.folder / "bundles")
    assert from_bundles["nodes"] == {name: done.report["nodes"][name] for name in ("gpu03", "gpu04", "gpu05", "gpu06")}
    assert (tmp_path / "out" / from_bundles["bundles"]["gpu05"]["files"][0]["path"]).exists()
    assert "Row remap failure" in (tmp_path / "out/report.html").read_text()

    later = {
        **done.report,
        "created": "2099-01-01T00:00:00Z",
        "bundles": {},
        "nodes": {"gpu05": done.report["nodes"]["gpu02"]},
    }
    (tmp_path / "later").mkdir()
    (tmp_path / "later/report.json").write_text(json.dumps(later))
    text = gzip.decompress(members(done.folder / "bundles/gpu06.tar.gz")["nvidia-bug-report.log.gz"])
    (tmp_path / "theirs.log").write_bytes(text.replace(b"gpu06", b"other"))
    merged = report(tmp_path / "later", done.folder.parent, tmp_path / "theirs.log")
    assert [verdict(merged["nodes"][name]) for name in ("gpu01", "gpu05", "other")] == [
        ("healthy", "none"),
        ("unknown", "none"),
        ("faulty", "reboot"),
    ]
    assert merged["sources"]["gpu05"]["time"] == later["created"]


def test_mistakes_are_named_and_lose_nothing(done, command, tmp_path):
    (tmp_path / "bad.json").write_text(json.dumps({**done.report, "nodes": {"x": {"status": "healthy"}}}))
    (tmp_path / "new.json").write_text('{"schema": 2}')
    for arguments, said in (
        (["report", done.folder, "-o", done.folder], "a run's own folder"),
        (["report", tmp_path / "nosuch", "-o", tmp_path / "o"], "does not exist"),
        (["report", tmp_path, "-o", tmp_path / "o"], "holds no run, bundle or bug report"),
        (["report", tmp_path / "bad.json", "-o", tmp_path / "o"], "node x lacks 'action'"),
        (["report", tmp_path / "new.json", "-o", tmp_path / "o"], "only a newer gpufleet"),
        (["case", done.folder, "gpu5", "-o", tmp_path / "o"], "did you mean 'gpu05'"),
        (["case", done.folder, "gpu05", "-o", tmp_path], "exists already"),
    ):
        code, _, err = command(*arguments)
        assert (code, said in err, (tmp_path / "o").exists()) == (3, True, False), err


def test_a_case(done, command, tmp_path):
    given = ("--command", "srun train.py", "--change", "new driver on Monday")
    assert command("case", done.folder, "gpu05", "gpu04", "gpu06,gpu02", *given, "-o", tmp_path / "case")[0] == 0
    failed, application, lost, unreachable = json.loads((tmp_path / "case/case.json").read_text())["nodes"]
    assert [node["rma"]["met"] for node in (failed, application, lost, unreachable)] == [True, False, None, None]
    assert (
        "Row remapping failed on GPU 3" in failed["rma"]["statement"]
        and "fault in the program" in application["rma"]["statement"]
    )
    (gpu,) = (gpu for gpu in lost["gpus"] if gpu["suspect"])
    assert (gpu["bus_id"], gpu["serial"][:3], gpu["uuid"][:4]) == (BUS[2], "165", "GPU-")  # from the kernel log
    page, suspect = (tmp_path / "case/case.html").read_text(), done.report["nodes"]["gpu05"]["facts"]["gpus"][3]
    for text in (
        suspect["serial"],
        suspect["uuid"],
        suspect["vbios_version"],
        "580.105.08",
        *given[1::2],
        "Xid 48, 64 on GPU 3",
        "&lt;b&gt;{{ 7*7 }}",
        "None: unreachable",
    ):
        assert text in page
    assert (tmp_path / "case/bundles/gpu05.tar.gz").read_bytes() == (done.folder / "bundles/gpu05.tar.gz").read_bytes()


def test_a_redacted_case(done, command, tmp_path):
    options = ("--redact", "--redact-word", "secretproject", "--command", "ssh marta@gpu05", "-o", tmp_path / "case")
    code, out, _ = command("case", done.folder, "gpu05", *options)
    files = {str(path): path.read_bytes() for path in (tmp_path / "case").glob("case.*")}
    (bundle,) = (tmp_path / "case/bundles").iterdir()
    files.update(
        {name: gzip.decompress(data) if name.endswith(".gz") else data for name, data in members(bundle).items()}
    )
    for name, data in files.items():
        assert not any(
            word in name.encode() + data
            for word in (b"gpu05", b"gpu22", b"marta", b"10.20.30.40", b"secretproject", b"Z3B1MDV")
        ), name
    old = json.loads((tmp_path / "case.names.json").read_text())
    assert (code, bundle.name, old["host-1"], old["user-1"]) == (0, "host-1.tar.gz", "gpu05", "marta")
    assert files["job-logs/home/user-1/job.log"].startswith(
        b"host-1:7:7 [0] NCCL WARN peer ipv4-1<5> in /home/user-1/name-1/"
    )
    for said in (
        "nvidia-bug-report.log.gz: its base64 blocks are left out",
        "core.log: it is left out, since it is not plain text",
    ):
        assert said in out and said in (tmp_path / "case/case.html").read_text()
    node = json.loads(command("inspect", "--json", bundle)[1])
    assert (verdict(node), node["unchecked"]) == (("faulty", "rma"), [])
    assert node["facts"]["gpus"] == done.report["nodes"]["gpu05"]["facts"]["gpus"]


def test_a_folder_is_read_by_content_and_a_bad_file_stops_no_other(done, command, tmp_path):
    whole = (done.folder / "bundles/gpu05.tar.gz").read_bytes()
    files = {"gpu05.tar.gz": whole, "gpu09.tar.gz": whole[:300], "notes.txt": b"hello"}
    for name in ("gpu04", "gpu06"):
        text = gzip.decompress(members(done.folder / f"bundles/{name}.tar.gz")["nvidia-bug-report.log.gz"])
        files[f"{name}.log"] = text.replace(name.encode(), b"localhost")
    (tmp_path / "in").mkdir()
    for name, data in files.items():
        (tmp_path / "in" / name).write_bytes(data)
    assert command("report", tmp_path / "in", "-o", tmp_path / "out")[0] == 2
    report = json.loads((tmp_path / "out/report.json").read_text())
    statuses = {name: node["status"] for name, node in report["nodes"].items()}
    assert statuses == {
        "gpu05": "faulty",
        "gpu09": "unknown",
        "localhost": "healthy",
        "localhost (in/gpu06.log)": "faulty",
    }
    assert "simulated" in report["note"]
    assert "give the run or the bundle itself" in command("case", tmp_path / "out", "gpu05", "-o", tmp_path / "case")[2]
    assert command("case", tmp_path / "in/gpu05.tar.gz", "gpu05", "-o", tmp_path / "case")[0] == 0
    assert (tmp_path / "case/bundles/gpu05.tar.gz").read_bytes() == whole
