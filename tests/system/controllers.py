"""Controllers that know nothing of the checkout: other Pythons and other releases of ansible-core, fetched once."""

import contextlib
import fcntl
import json
import os
import shutil
import sys
from pathlib import Path

from tests.support import PROJECT, run
from tests.system.conftest import CACHE

OLDEST_CORE, OLDEST_NODE_PYTHON = "2.15.13", "3.8"
NEWEST_CORE, NEWEST_CORES_PYTHON = "2.22.0", "3.14"


def call(*argv, **options):
    done = run(*argv, **options)
    assert done.returncode == 0, done.text
    return done.stdout


def cached(name, make):
    """The test files run side by side, and a run may have been killed half way."""
    folder = CACHE / name
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / ".complete").exists():
            with contextlib.suppress(FileNotFoundError):
                shutil.rmtree(folder)
            make(folder)
            (folder / ".complete").touch()
    return folder


def python(version):
    def make(folder):
        call(
            "micromamba", "create", "-yq", "-p", folder, "--override-channels", "-c", "conda-forge", f"python={version}"
        )

    among_tools = CACHE / f"tools/bin/python{version}"
    return among_tools if among_tools.exists() else cached(f"python-{version}", make) / f"bin/python{version}"


def new_venv(folder, interpreter):
    """It has no pip, which takes longer to install than Ansible does."""
    call(interpreter, "-m", "venv", "--without-pip", folder)
    return folder


def pip(venv, *arguments):
    return call(sys.executable, "-m", "pip", "--python", venv / "bin/python", *arguments)


def core(version):
    """A virtual environment with that ansible-core, and nothing of gpufleet."""

    def make(folder):
        interpreter = python(NEWEST_CORES_PYTHON) if version == NEWEST_CORE else sys.executable
        pip(new_venv(folder, interpreter), "install", "--no-compile", f"ansible-core=={version}")

    return cached(f"ansible-{version}", make)


def environment(venv, home):
    """That of a new user: no ansible.cfg, no collections, and none of the development tools."""
    Path(home).mkdir(exist_ok=True)
    return {"PATH": f"{venv}/bin:{os.defpath}", "HOME": str(home), "LC_ALL": "C.UTF-8", "ANSIBLE_NOCOLOR": "1"}


def install_tarball(env):
    """Build the checkout's Galaxy tarball, and install it for that user. Return the collection's folder."""
    home = Path(env["HOME"])
    call("ansible-galaxy", "collection", "build", PROJECT, cwd=home, env=env)
    # Without --force, an editable install counts as the collection being there already.
    call("ansible-galaxy", "collection", "install", "--force", *home.glob("*.tar.gz"), cwd=home, env=env)
    return users_collection(env)


def users_collection(env):
    return Path(env["HOME"], ".ansible/collections/ansible_collections/gpufleet/diagnostics")


def play(name, inventory, *arguments, env, **variables):
    """Run an installed playbook from the fleet's folder. The result gains `report`, or None if it wrote none."""
    latest = inventory.with_name("gpufleet-reports") / "latest"
    before = latest.resolve()
    options = ["-i", inventory, "-e", json.dumps(variables), *arguments]
    done = run("ansible-playbook", f"gpufleet.diagnostics.{name}", *options, cwd=inventory.parent, env=env)
    done.folder = latest.resolve()
    done.report = json.loads((latest / "report.json").read_text()) if done.folder != before else None
    return done
