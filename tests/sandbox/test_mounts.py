"""What is said of 9p mounts. The mount table is a file of the test's own, and the denials are of ungranted files."""

import sysconfig
import tempfile

import pytest

from functionz.errors import ExecutionError
from functionz.sandbox import mounts
from tests.support.libraries import last

READ = "def read(path): return open(path).read()"


@pytest.fixture
def mount(tmp_path, monkeypatch):
    """A function that adds a line to the mount table."""
    table = tmp_path / "mounts"
    table.write_text("/dev/sdc / ext4 rw,relatime 0 0\n")
    monkeypatch.setattr(mounts, "_MOUNT_TABLE", table)

    def add(point, file_system="9p"):
        escaped = str(point).replace(" ", r"\040")
        with table.open("a") as file:
            file.write(f"C:\\134 {escaped} {file_system} rw,noatime,aname=drvfs;path=C:\\;uid=1000 0 0\n")

    return add


def test_doctor_and_the_error_name_a_granted_folder(lib, mount, tmp_path):
    folder = tmp_path / "drive c" / "in"
    folder.mkdir(parents=True)
    (folder / "open").write_text("readable")
    (tmp_path / "closed").touch()
    lib.add(READ, files=[str(folder)])
    mount(folder.parent)

    (note,) = lib.doctor().notes
    assert note.startswith(f"The granted folder {folder} is on a 9p mount")
    with pytest.raises(ExecutionError, match="Permission denied") as raised:
        lib.call("read", {"path": str(tmp_path / "closed")})
    assert note in str(raised.value)
    assert note in last(lib).error

    assert lib.call("read", {"path": str(folder / "open")}) == "readable"
    with pytest.raises(ExecutionError, match="FileNotFoundError") as raised:
        lib.call("read", {"path": str(folder / "absent")})
    assert "9p" not in str(raised.value)


def test_python_and_the_temporary_folder_each_have_a_remedy(mount):
    assert mounts.problems([]) == []
    mount(sysconfig.get_path("purelib"))
    mount(tempfile.gettempdir())
    python, temporary = mounts.problems([])
    assert "Install Python and the virtual environment on a Linux file system" in python
    assert "Set TMPDIR to a folder on a Linux file system" in temporary


def test_the_innermost_mount_of_the_real_path_counts(mount, tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "c" / "data")
    mount(tmp_path / "c")
    mount(tmp_path / "c" / "disk", "ext4")
    assert mounts.problems([str(tmp_path / "c" / "disk" / "data"), str(tmp_path / "cd")]) == []
    assert len(mounts.problems([str(tmp_path / "link")])) == 1
