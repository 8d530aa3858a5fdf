"""Real Slurm and a real Kubernetes API server, on loopback, with their files in a folder of their own."""

import contextlib
import json
import os
import random
import secrets
import socket
import subprocess
import time
from pathlib import Path

import pytest

from tests.support import ENV, PROJECT, run

CACHE = Path(os.environ.get("GPUFLEET_TEST_CACHE", PROJECT / "build" / "stacks"))
# 22.05 is the machine's own. The Makefile has .ci/unpack-slurm unpack the others.
SLURM_VERSION = os.environ.get("GPUFLEET_TEST_SLURM", "22.05")
NEWER_SLURM = None if SLURM_VERSION == "22.05" else CACHE / f"slurm-{SLURM_VERSION}"
if NEWER_SLURM:  # for the playbooks too, and for whatever else looks for a client
    for environment in (ENV, os.environ):
        environment["PATH"] = f"{NEWER_SLURM}/bin:{environment['PATH']}"


def until(condition, what, within_s=90):
    deadline = time.monotonic() + within_s
    while not condition():
        if time.monotonic() > deadline:
            pytest.fail(f"gave up waiting for {what}")
        time.sleep(0.1)


_claims = []


def _claim(port):
    """A port looks free until its server starts, so workers would choose the same. This name goes with the process."""
    _claims.append(socket.create_server(f"\0gpufleet-test-port-{port}", family=socket.AF_UNIX))


def free_ports(count):
    """Below those that the kernel gives to outgoing connections, which could take one before its server starts."""
    ports = []
    for port in random.SystemRandom().sample(range(10000, 32768), 1000 + count):
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            _claim(port)
            ports.append(port)
        if len(ports) == count:
            break
    return ports


class Stack:
    def __init__(self, folder, env):
        self.folder, self.env, self.servers = folder, env, {}
        self.enter = []  # the command prefix that leads into its network namespace, if it has one

    def serve(self, name, *argv):
        with open(self.folder / f"{name}.log", "ab") as log:
            self.servers[name] = subprocess.Popen(
                list(map(str, [*self.enter, *argv])), env=self.env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def isolate(self):
        """From here on, everything runs in a network that has only its own loopback."""
        self.serve("namespace", "unshare", "--net", "sleep", "infinity")
        inside = f"/proc/{self.servers['namespace'].pid}/ns/net"
        until(lambda: os.readlink(inside) != os.readlink("/proc/self/ns/net"), "the namespace")
        self.enter = ["nsenter", f"--net={inside}"]
        self.call("sh", "-c", "ip link set lo up && ip addr add 127.0.0.2/8 dev lo")

    def stop(self, *names):
        for name in names or reversed(list(self.servers)):
            server = self.servers.pop(name)
            server.terminate()
            try:
                server.wait(15)
            except subprocess.TimeoutExpired:
                server.kill()
                server.wait()

    def call(self, *argv, stdin=b""):
        done = self.attempt(*argv, stdin=stdin)
        assert done.returncode == 0, done.text
        return done.stdout

    def attempt(self, *argv, stdin=b""):
        return run(*self.enter, *argv, env=self.env, stdin=stdin, cwd=self.folder)


class Slurm(Stack):
    """32 slurmd, gpu01 to gpu32, with eight stand-in GPUs each. It needs root."""

    names = tuple(f"gpu{number:02d}" for number in range(1, 33))
    version = tuple(map(int, SLURM_VERSION.split(".")))

    def __init__(self, folder):
        super().__init__(folder, {**ENV, "PATH": f"{ENV['PATH']}:/usr/sbin", "SLURM_CONF": str(folder / "slurm.conf")})
        self.variables = {
            "gpufleet_scheduler": "slurm",
            "gpufleet_scheduler_environment": {name: self.env[name] for name in ("SLURM_CONF", "PATH")},
        }

    def start(self):
        self.configure()
        self.start_daemons()

    def configure(self, *more):
        folder, (port, *ports) = self.folder, free_ports(1 + len(self.names))
        for name in ("state", "spool"):
            (folder / name).mkdir()
        for number in range(8):
            os.mknod(folder / f"nvidia{number}", 0o20666, os.makedev(1, 3))
        (folder / "gres.conf").write_text(f"Name=gpu File={folder}/nvidia[0-7]\n")
        settings = f"""ClusterName=test SlurmctldHost=localhost(127.0.0.1) SlurmctldPort={port} SlurmUser=root
            AuthInfo=socket={folder}/munge.sock,cred_expire=10 CommunicationParameters=NoCtldInAddrAny,NoInAddrAny MessageTimeout=3
            StateSaveLocation={folder}/state SlurmdSpoolDir={folder}/spool/%n SlurmctldPidFile={folder}/ctld.pid
            SlurmdPidFile={folder}/%n.pid ProctrackType=proctrack/linuxproc TaskPlugin=task/none MpiDefault=none
            MailProg=/bin/true RebootProgram=/bin/true SelectType=select/cons_tres SelectTypeParameters=CR_Core SlurmdParameters=config_overrides
            SchedulerParameters=batch_sched_delay=0,sched_interval=1 ReturnToService=1 GresTypes=gpu"""
        if NEWER_SLURM:
            settings += f" PluginDir={NEWER_SLURM}/plugins"
            (folder / "cgroup.conf").write_text("CgroupPlugin=disabled\n")  # the machine's cgroups are left alone
        nodes = [
            f"NodeName={name} NodeAddr=127.0.0.1 Port={at} CPUs=8 Gres=gpu:8"
            for name, at in zip(self.names, ports, strict=True)
        ]
        (folder / "slurm.conf").write_text(
            "\n".join([*settings.split(), *more, *nodes, "PartitionName=gpu Nodes=ALL Default=YES\n"])
        )
        found = self.call("sinfo", "-V")
        assert f" {SLURM_VERSION}." in found, f"Slurm {SLURM_VERSION} is wanted, and this is {found}"
        self.call("mungekey", "-c", "-k", folder / "munge.key")
        files = (
            f"--{option}={folder}/munge.{name}"
            for option, name in (("key-file", "key"), ("socket", "sock"), ("pid-file", "pid"), ("seed-file", "seed"))
        )
        self.serve("munged", "munged", "-F", "--force", *files)
        until((folder / "munge.sock").exists, "munged")

    def start_daemons(self):
        self.start_controller()
        for name in self.names:
            self.serve(name, "slurmd", "-D", "-N", name)
        until(lambda: self.none_has_ended() and self.all_idle(), "idle nodes")

    def none_has_ended(self):
        for name, server in self.servers.items():
            log = self.folder / f"{name}.log"
            assert server.poll() is None, f"{name} has ended with {server.returncode}: {log.read_text()[-1000:]}"
        return True

    def start_controller(self):
        self.serve("slurmctld", "slurmctld", "-D")
        until(lambda: self.attempt("sinfo").returncode == 0, "slurmctld")

    def states(self):
        rows = (line.split("|") for line in self.call("sinfo", "-hN", "-o", "%N|%T|%E").splitlines())
        return {name: (state, reason) for name, state, reason in rows}

    def all_idle(self):
        return {state for state, _ in self.states().values()} == {"idle"}

    def complete_states(self):
        return dict(map(str.split, self.call("sinfo", "-hN", "-O", "NodeList:0 ,StateComplete:0").splitlines()))

    def out(self):
        drained = [name for name, state in self.complete_states().items() if "drain" in state]
        return {name: reason for name, (_, reason) in self.states().items() if name in drained}

    def clear(self):
        for name, state in self.complete_states().items():
            if "reboot" in state:
                self.end_reboot(name)
        self.call("scancel", "--user=root")
        for name in self.out():
            self.call("scontrol", "update", f"NodeName={name}", "State=RESUME")
        until(self.all_idle, "an idle cluster")

    def end_reboot(self, name):
        """Slurm may issue a requested reboot at any moment, so only the answer to cancelling it tells which it is."""
        if self.attempt("scontrol", "cancel_reboot", name).returncode == 0:
            # Slurm 22.05 has now dropped any drain, but gives the node no job until it is resumed.
            self.call("scontrol", "update", f"NodeName={name}", "State=DRAIN", "Reason=to be resumed")
        else:
            self.restart_slurmd(name, "-b")  # the RebootProgram does nothing
        until(lambda: "reboot" not in self.complete_states()[name], f"the end of {name}'s reboot")

    def restart_slurmd(self, name, *options):
        self.stop(name)
        self.serve(name, "slurmd", "-D", "-N", name, *options)

    @contextlib.contextmanager
    def missing_a_gpu(self, name):
        """The node registers with seven GPUs, and afterwards with eight again."""
        conf = self.folder / "gres.conf"
        whole = conf.read_text()
        try:
            conf.write_text(whole.replace("[0-7]", "[0-6]"))
            self.restart_slurmd(name)
            until(lambda: self.states()[name][0] == "inval", "the registration to be refused")
            yield
        finally:
            conf.write_text(whole)
            self.restart_slurmd(name)
            until(lambda: self.states()[name][0] != "inval", "a valid registration")

    def job(self, node, script, *options):
        number = self.call(
            "sbatch", "--parsable", "-w", node, "--gres=gpu:8", "-o", "/dev/null", *options, "--wrap", script
        ).strip()
        until(lambda: "RUNNING" in self.call("squeue", "-h", "-j", number, "-o", "%T"), "the job to start")
        return number


class SmallSlurm(Slurm):
    """For tests that change slurm.conf."""

    names = Slurm.names[:3]


class SlurmWithAccounting(Slurm):
    """Four slurmd, with slurmdbd and MariaDB. slurmdbd listens on every address, so all run in a network of their own."""

    names = Slurm.names[:4]

    def start(self):
        folder = self.folder
        self.isolate()
        accounting = f"""AccountingStorageType=accounting_storage/slurmdbd AccountingStorageHost=127.0.0.1
            AccountingStoragePass={folder}/munge.sock AccountingStorageTRES=gres/gpu"""
        self.configure(*accounting.split())
        database = ["--no-defaults", "--user=root", f"--datadir={folder}/db", "--innodb-flush-log-at-trx-commit=0"]
        self.call("mariadb-install-db", *database, "--skip-test-db")
        self.serve(
            "mariadb",
            "mariadbd",
            *database,
            f"--socket={folder}/db.sock",
            "--bind-address=127.0.0.1",
            "--skip-grant-tables",
        )
        until((folder / "db.sock").exists, "MariaDB")
        settings = f"""AuthInfo=socket={folder}/munge.sock DbdHost=localhost DbdAddr=127.0.0.1 SlurmUser=root
            PidFile={folder}/dbd.pid StorageType=accounting_storage/mysql StorageHost=127.0.0.1 StorageUser=slurm"""
        if NEWER_SLURM:
            settings += f" PluginDir={NEWER_SLURM}/plugins"
        (folder / "slurmdbd.conf").touch(0o600)
        (folder / "slurmdbd.conf").write_text("\n".join(settings.split()) + "\n")
        self.serve("slurmdbd", "slurmdbd", "-D")
        until(lambda: self.attempt("sacctmgr", "-n", "list", "cluster").returncode == 0, "slurmdbd")
        self.start_daemons()


class Kubernetes(Stack):
    """No kubelet runs, so a pod with a grace period never goes away."""

    def __init__(self, folder, tools):
        super().__init__(
            folder,
            {**ENV, "PATH": f"{ENV['PATH']}:{tools}", "KUBECONFIG": str(folder / "kubeconfig"), "HOME": str(folder)},
        )
        environment = {name: self.env[name] for name in ("KUBECONFIG", "HOME")}
        self.variables = {
            "gpufleet_scheduler": "kubernetes",
            "gpufleet_scheduler_environment": environment,
            "gpufleet_scheduler_tool_path": [str(tools)],
        }

    def start(self):
        folder, token, (client, peer, self.port) = self.folder, secrets.token_hex(16), free_ports(3)
        self.call("openssl", "genrsa", "-out", folder / "sa.key", "2048")
        (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
        self.etcd, peers = f"http://127.0.0.1:{client}", f"http://127.0.0.1:{peer}"
        urls = [
            f"--listen-client-urls={self.etcd}",
            f"--advertise-client-urls={self.etcd}",
            f"--listen-peer-urls={peers}",
        ]
        self.serve("etcd", "etcd", f"--data-dir={folder}/etcd", "--unsafe-no-fsync", *urls)
        cluster = {"server": f"https://127.0.0.1:{self.port}", "certificate-authority": f"{folder}/certs/apiserver.crt"}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
        }
        config.update(
            users=[{"name": "test", "user": {"token": token}}],
            contexts=[{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        )
        (folder / "kubeconfig").write_text(json.dumps(config))
        self.start_api_server()
        for number in range(1, 33):
            self.create(
                "Node",
                f"k8s-gpu{number:02d}",
                metadata={"labels": {"kubernetes.io/os": "linux"}},
                status={"capacity": {"nvidia.com/gpu": "8"}},
            )

    def start_api_server(self):
        flags = f"""etcd-servers={self.etcd} bind-address=127.0.0.1 advertise-address=127.0.0.1 secure-port={self.port}
            endpoint-reconciler-type=none cert-dir={self.folder}/certs token-auth-file={self.folder}/tokens.csv
            authorization-mode=RBAC service-account-key-file={self.folder}/sa.key service-cluster-ip-range=10.0.0.0/24
            service-account-signing-key-file={self.folder}/sa.key service-account-issuer=https://127.0.0.1:{self.port}
            disable-admission-plugins=ServiceAccount,TaintNodesByCondition"""
        self.serve("apiserver", "kube-apiserver", *(f"--{flag}" for flag in flags.split()))
        until(lambda: run("kubectl", "get", "namespace", "default", env=self.env).returncode == 0, "kube-apiserver")

    def create(self, kind, name, api="v1", metadata=None, **body):
        manifest = {"apiVersion": api, "kind": kind, "metadata": {"name": name, **(metadata or {})}, **body}
        self.call("kubectl", "create", "--validate=false", "-f", "-", stdin=json.dumps(manifest).encode())

    def pod(self, name, node, grace_s=0, gpus=0, **metadata):
        spec = {
            "nodeName": node,
            "terminationGracePeriodSeconds": grace_s,
            "containers": [{"name": "main", "image": "none", "resources": {"limits": {"nvidia.com/gpu": gpus}}}],
        }
        self.create("Pod", name, metadata=metadata, spec=spec)
        status = {"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}
        self.call("kubectl", "patch", "pod", name, "--subresource=status", "--type=merge", "-p", json.dumps(status))

    def items(self, kind):
        return {
            item["metadata"]["name"]: item
            for item in json.loads(self.call("kubectl", "get", kind, "-o", "json"))["items"]
        }

    def out(self):
        nodes = {name: node for name, node in self.items("nodes").items() if node["spec"].get("unschedulable")}
        return {
            name.removeprefix("k8s-"): node["metadata"].get("annotations", {}).get("gpufleet/drain-reason")
            for name, node in nodes.items()
        }

    def clear(self):
        self.call("kubectl", "delete", "pods,pdb", "--all", "--force", "--grace-period=0")
        for name in self.out():
            self.call("kubectl", "uncordon", f"k8s-{name}")
