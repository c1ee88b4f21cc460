"""What kind of folder a file is in, which decides how SQLite may write to it."""

from __future__ import annotations

import re
from pathlib import Path, PurePath
from typing import Literal

import psutil

# local: a disk of this machine.
# synced: the same, but a program such as OneDrive copies each file elsewhere, in its own time.
# network: a server's disk, which passes locks on but cannot share memory.
# unlocked: a mount that takes no locks to its server, and may upload a write long after it.
FolderKind = Literal["local", "synced", "network", "unlocked"]

_NETWORK = re.compile(
    r"nfs|cifs|smb|afp|afs|9p|drvfs|lustre|ceph|gpfs|beegfs|gluster|panfs|wekafs"
    r"|virtiofs|vboxsf|prl_fs|fakeowner|fuse(?!blk)"
)
# "drive" is Colab's Google Drive.
_UNLOCKED = re.compile(
    r"\b(?:drive|drivefs|google-drive-ocamlfuse|onedriver|sshfs|rclone|gcsfuse|s3fs|goofys|geesefs"
    r"|mountpoint-s3|blobfuse2?|gvfsd|davfs|webdav|curlftpfs)\b"
)
_UNNAMED_FUSE = ("fuse", "macfuse", "osxfuse")
# Windows reaches these by a UNC path too: sshfs, WebDAV, and the files of WSL.
_UNLOCKED_SHARE = re.compile(r"\\\\(?:sshfs|wsl\$|wsl\.localhost|[^\\]*@ssl)|.*\\davwwwroot$")
_SYNCED = re.compile(
    r"(?:OneDrive|Dropbox)(?: .*)?|iCloud ?Drive|Mobile Documents|CloudStorage"
    r"|Google Drive|My Drive|Shared drives|Nextcloud"
)


def folder_kind(file: Path) -> FolderKind:
    """Links are followed, and on Windows a mapped drive becomes its UNC path."""
    return kind_of_real_path(file if _share_of(file) else file.resolve())


def _share_of(path: PurePath) -> str:
    """The server and share of a UNC path. A long local path starts like one, but has a drive."""
    drive = path.drive.lower()
    return drive if drive.startswith("\\\\") and not drive.endswith(":") else ""


def kind_of_real_path(path: PurePath) -> FolderKind:
    if share := _share_of(path):
        return "unlocked" if _UNLOCKED_SHARE.match(share) else "network"
    try:
        mounts = [m for m in psutil.disk_partitions(all=True) if path.is_relative_to(m.mountpoint)]
    except OSError:  # there is no list of mounts, so take the journal that suits most of them
        return "network"
    if mounts:
        # Of two at one place, the later hides the earlier.
        mount = max(reversed(mounts), key=lambda each: len(each.mountpoint))
        system = mount.fstype.lower()
        # Some say what they are only in place of a device: by name, or as user@host:path.
        source = mount.device.lower() if system in _UNNAMED_FUSE else ""
        if _UNLOCKED.search(system) or _UNLOCKED.match(source) or ":" in source:
            return "unlocked"
        if _NETWORK.search(system) or "remote" in mount.opts.split(","):
            return "network"
    return "synced" if any(map(_SYNCED.fullmatch, path.parts)) else "local"
