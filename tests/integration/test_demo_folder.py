"""The demo removes nothing that it did not make. tests/system/test_installation.py runs the whole of it."""

import pytest

from gpufleet._demo import claim


@pytest.mark.parametrize("mine", ["demo", "demo/fleet/notes"])
def test_a_folder_or_file_of_the_users_is_refused(command, tmp_path, mine):
    (tmp_path / mine).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / mine).write_text("mine")
    code, out, err = command("demo", tmp_path / "demo")
    assert (code, out, (tmp_path / mine).read_text()) == (3, "", "mine")
    assert f"{tmp_path / 'demo'} exists, and no demo made it" in err


def test_a_folder_that_cannot_be_made_is_named(command, tmp_path):
    (tmp_path / "file").touch()
    code, _, err = command("demo", tmp_path / "file/demo")
    assert code == 3 and "Not a directory" in err and "file/demo" in err


def test_a_second_demo_replaces_only_the_fleets(tmp_path):
    claim(tmp_path)
    for name in ("fleet", "history", "mine"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "file").touch()
    claim(tmp_path)
    assert list(tmp_path.glob("*/*")) == [tmp_path / "mine/file"]
