"""A bank on a network folder, a synced one, a mounted Drive or a read-only disk."""

import shutil
import warnings
from pathlib import Path, PurePosixPath, PureWindowsPath
from types import SimpleNamespace

import pytest

from oxynb import Bank, OxyError, OxyWarning
from oxynb.store.folders import kind_of_real_path
from tests.support.parts import calculator


def list_mounts(monkeypatch, *mounts):
    fields = ("mountpoint", "fstype", "device", "opts")
    listed = [SimpleNamespace(**dict(zip(fields, mount, strict=True))) for mount in mounts]
    monkeypatch.setattr("psutil.disk_partitions", lambda all: listed)


@pytest.fixture
def mount(tmp_path, monkeypatch):
    def as_type(system):
        (folder := tmp_path.resolve() / "mount").mkdir()
        list_mounts(monkeypatch, (str(folder), system, "", "rw"))
        return folder

    return as_type


@pytest.fixture(scope="module")
def in_use(tmp_path_factory):
    """A local bank that is still open, so that its run is only in its write-ahead log."""
    bank = Bank(tmp_path_factory.mktemp("local"))
    calculator(bank=bank).run("calc", "first")
    assert Path(f"{bank.path}-wal").stat().st_size
    return bank


def copied(bank, folder):
    return shutil.copytree(bank.path.parent, folder, ignore=shutil.ignore_patterns("*-shm"))


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def inputs(bank):
    return [run.input for run in bank.runs()]


def test_a_folder_is_known_by_its_mount_or_its_name(monkeypatch):
    list_mounts(
        monkeypatch,
        ("/", "overlay", "overlay", "rw"),
        ("/content/drive", "fuse.drive", "drive", "rw"),
        ("/home", "autofs", "auto.home", "rw"),
        ("/home", "nfs4", "files:/home", "rw"),
        ("/bucket", "fuse", "s3fs", "rw"),
        ("/usb", "fuseblk", "/dev/sdb1", "rw"),
        ("/Volumes/class", "smbfs", "//me@files/class", "rw"),
        ("/Volumes/lab", "macfuse", "me@lab:/data", "rw"),
        ("C:\\", "NTFS", "C:\\", "rw,fixed"),
        ("H:\\", "NTFS", "H:\\", "rw,remote"),
        ("R:\\", "FUSE-rclone", "R:\\", "rw,fixed"),
    )
    expected = {
        "local": ["/content/driver", "/usb", r"C:\Users\me", r"\\?\C:\long"],
        "synced": ["/Users/me/Library/Mobile Documents", r"C:\Users\me\OneDrive - Uni\Documents"],
        "network": ["/home/me", "/Volumes/class", r"h:\work", r"\\files\class"],
        "unlocked": ["/content/drive/MyDrive", "/bucket", "/Volumes/lab", "R:\\", r"\\wsl$\Debian"],
    }
    for kind, folders in expected.items():
        for folder in folders:
            path = PureWindowsPath(folder) if "\\" in folder else PurePosixPath(folder)
            assert kind_of_real_path(path / "bank.sqlite") == kind, folder


def test_a_local_bank_copied_to_nfs_opens_whole_and_leaves_wal(mount, in_use):
    folder = copied(in_use, mount("nfs4") / "bank")
    bank = Bank(folder)
    calculator(bank=bank).run("calc", "second")
    assert inputs(bank) == ["second", "first"]
    assert set(contents(folder)) == {"bank.sqlite", ".gitignore"}


@pytest.mark.parametrize("system", ["nfs4", "fuse.drive"])
def test_a_merge_from_a_mount_takes_all_and_touches_nothing(mount, in_use, tmp_path, system):
    folder = copied(in_use, mount(system) / "bank")
    before = contents(folder)
    assert Bank(tmp_path / "teacher").merge(folder) == 1
    assert contents(folder) == before


def test_a_bank_on_a_drive_is_read_as_it_is_now_and_never_written(mount, in_use, tmp_path):
    drive, local = mount("fuse.drive"), Bank(copied(in_use, tmp_path / "local"))
    bank = Bank(copied(in_use, drive / "bank"))
    before = contents(drive / "bank")
    with pytest.warns(OxyWarning, match="without file locks.*bank export"):
        assert calculator(bank=bank).run("calc", "?").output == "5"
    assert (inputs(bank), contents(drive / "bank")) == (["first"], before)
    calculator(bank=local).run("calc", "second")
    Path(f"{bank.path}-wal").write_bytes(Path(f"{local.path}-wal").read_bytes())
    assert inputs(bank) == ["second", "first"]
    with pytest.raises(OxyError, match="without file locks"):
        Bank(drive / "new").check()
    assert not (drive / "new").exists()


def test_the_default_bank_leaves_a_drive_with_one_warning(mount, tmp_path, monkeypatch):
    monkeypatch.chdir(drive := mount("fuse.drive"))
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always", OxyWarning)
        for question in ("first", "second"):
            calculator(bank=Bank()).run("calc", question)
    (said,) = (str(each.message) for each in heard if each.category is OxyWarning)
    assert (Bank().path.is_relative_to(tmp_path / "home"), contents(drive)) == (True, {})
    assert f'%oxy bank export "{drive / "copy-1.sqlite"}"' in said
    Bank().export(drive / "copy-1.sqlite")
    assert Bank(tmp_path / "later").merge(drive / "copy-1.sqlite") == 2


def test_a_bank_that_is_not_ours_to_write_gets_no_file_beside_it(in_use, tmp_path, monkeypatch):
    folder = copied(in_use, tmp_path / "theirs")
    before = contents(folder)
    monkeypatch.setattr("os.access", lambda path, mode: not Path(path).is_relative_to(folder))
    assert (inputs(Bank(folder)), contents(folder)) == (["first"], before)
