"""Serve a simulated fleet through real sshd, one loopback address for each node. The system tests use it too."""

from __future__ import annotations

import contextlib
import getpass
import os
import shlex
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import yaml

_ADDRESSES_PER_SSHD = 16  # sshd's own limit
_START_WITHIN_S = 10
_LOGIN = "gpufleet-login"
LOGIN_UID = 61234


@contextlib.contextmanager
def over_ssh(
    inventory: Path, through_sudo: bool = False, full: Sequence[Path] = (), read_only: Sequence[Path] = ()
) -> Iterator[tuple[Path, dict[str, str]]]:
    """Yield an inventory that reaches the same nodes over SSH, and the environment to run Ansible in.

    `through_sudo` logs in as another user than root, and makes folders `full` or `read_only` for it. It takes root.
    """
    sshd = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
    if sshd is None:
        raise RuntimeError("sshd is needed: install openssh-server")
    groups = yaml.safe_load(inventory.read_text())
    hosts = groups["gpu_nodes"]["hosts"]
    addresses = {name: f"127.0.{1 + number // 250}.{1 + number % 250}" for number, name in enumerate(hosts)}
    port = _free_port()
    # A short path, because it also holds the control sockets.
    with tempfile.TemporaryDirectory(prefix="ssh") as scratch, contextlib.ExitStack() as servers:
        folder = Path(scratch)
        for key in ("host", "user"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
        (folder / "home").mkdir()
        (folder / "known_hosts").write_text(f"[127.*]:{port} {(folder / 'host.pub').read_text()}")
        launcher = _with_a_login(folder, full, read_only) if through_sudo else []
        listed = list(addresses.values())
        for start in range(0, len(listed), _ADDRESSES_PER_SSHD):
            served = listed[start : start + _ADDRESSES_PER_SSHD]
            pid = servers.enter_context(_sshd([*launcher, sshd], folder, served, port))
            inventory.with_name("sshd.pid").write_text(f"{pid}\n")  # the last one's, for a test that drops connections
        servers.callback(_close_connections, folder / "control")

        for name, variables in hosts.items():
            variables["ansible_host"] = addresses[name]
            if variables.pop("ansible_ssh_executable", None):  # simulated as unreachable: nothing listens there
                variables["ansible_port"] = _free_port()
        groups["gpu_nodes"]["vars"].update(
            ansible_connection="ssh",
            ansible_port=port,
            ansible_user=_LOGIN if through_sudo else getpass.getuser(),
            ansible_become=through_sudo,
            ansible_ssh_private_key_file=str(folder / "user"),
            ansible_ssh_common_args=f"-F /dev/null -o UserKnownHostsFile={folder / 'known_hosts'}",
            ansible_remote_tmp=str(folder / "home" / "tmp"),
        )
        path = inventory.with_name("ssh_inventory.yml")
        path.write_text(yaml.safe_dump(groups))
        yield path, {**os.environ, "ANSIBLE_SSH_CONTROL_PATH_DIR": str(folder / "control")}


def _with_a_login(folder: Path, full: Sequence[Path], read_only: Sequence[Path]) -> list[str]:
    """A command prefix under which one more user exists and may use sudo. The machine's own /etc stays as it is."""
    folder.chmod(0o755)
    os.chown(folder / "home", LOGIN_UID, LOGIN_UID)
    account = f"{_LOGIN}:*:{LOGIN_UID}:{LOGIN_UID}::{folder / 'home'}:/bin/sh\n"
    (folder / "passwd").write_text(Path("/etc/passwd").read_text() + account)
    (folder / "sudoers").write_text(f"Defaults !pam_acct_mgmt, !pam_session, !fqdn\n{_LOGIN} ALL=(ALL) NOPASSWD: ALL\n")
    mounts = [["--bind", str(folder / name), f"/etc/{name}"] for name in ("passwd", "sudoers")]
    mounts += [["-t", "tmpfs", "-o", "size=4k", "full", str(path)] for path in full]
    mounts += [["--bind", "-o", "ro", str(path), str(path)] for path in read_only]
    script = "".join(f"mount --no-mtab {shlex.join(mount)} && " for mount in mounts) + 'exec "$@"'
    return ["unshare", "--mount", "--propagation", "private", "sh", "-c", script, "sh"]


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.1.1", 0))
        return int(probe.getsockname()[1])


@contextlib.contextmanager
def _sshd(program: list[str], folder: Path, addresses: list[str], port: int) -> Iterator[int]:
    if os.geteuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)  # its compiled-in folder for privilege separation
    config, log = folder / f"{addresses[0]}.conf", folder / f"{addresses[0]}.log"
    config.write_text(
        "".join(f"ListenAddress {address}:{port}\n" for address in addresses)
        + f"HostKey {folder / 'host'}\nAuthorizedKeysFile {folder / 'user.pub'}\nPidFile none\nStrictModes no\n"
        + "UsePAM no\nPasswordAuthentication no\nMaxStartups 200\nSubsystem sftp internal-sftp\n"
        # An empty home, so that nobody's shell profile is timed along.
        + f"SetEnv HOME={folder / 'home'}\n"
    )
    server = subprocess.Popen([*program, "-D", "-f", config, "-E", log])
    try:
        deadline = time.monotonic() + _START_WITHIN_S
        while not log.exists() or log.read_text().count("Server listening") < len(addresses):
            if server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"sshd did not start: {log.read_text() if log.exists() else 'no log'}")
            time.sleep(0.05)
        yield server.pid
    finally:
        server.terminate()
        server.wait()


def _close_connections(sockets: Path) -> None:
    for path in sockets.glob("*"):
        subprocess.run(["ssh", "-F", "/dev/null", "-S", path, "-O", "exit", "node"], capture_output=True, check=False)


def family(pid: int) -> list[int]:
    """A process and its descendants."""
    found = [pid]
    for member in found:
        with contextlib.suppress(OSError):
            for children in Path(f"/proc/{member}/task").glob("*/children"):
                found += map(int, children.read_text().split())
    return found
