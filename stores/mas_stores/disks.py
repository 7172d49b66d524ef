"""SQLite's log and locks work through one machine's memory, so its file must be local."""

import os
from contextlib import suppress
from pathlib import Path

from mas_stores.errors import StoreError

MOUNTS = Path("/proc/self/mountinfo")

_SHARED = {
    *("nfs", "nfs4", "cifs", "smb3", "afs", "ceph", "ceph-fuse", "glusterfs", "lustre", "gpfs"),
    *("beegfs", "gfs2", "ocfs2", "sshfs", "rclone", "s3fs", "gcsfuse", "juicefs"),
}


def check_is_local(path: Path) -> None:
    kind = _file_system(Path(os.path.realpath(path)))
    if kind in _SHARED:
        raise StoreError(
            f"{path} is on a network file system ({kind}), where SQLite can lose commits; "
            "use a local disk, or PostgreSQL"
        )


def _file_system(path: Path) -> str | None:
    """Only Linux tells. A file may be a mount of its own, as in a container."""
    with suppress(OSError):
        mounts = MOUNTS.read_text("utf-8", "replace")
        device = (path if path.exists() else path.parent).stat().st_dev
        for mount in mounts.rstrip().split("\n"):
            if mount.split()[2] == f"{os.major(device)}:{os.minor(device)}":
                return mount.partition(" - ")[2].split()[0].removeprefix("fuse.")
    return None
