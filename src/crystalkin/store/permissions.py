"""Who may read a file that takes another's place, or holds its data."""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path


def take_permissions(path: Path, model: Path, *, own: bool = False) -> None:
    """Give `path` the owner, group, mode and access control list of `model`, as far as the system allows.

    Only root can give a file away. Where the group cannot be kept either, the new group gets no more than
    everybody has. With `own`, the file stays its owner's, who may write to it.
    """
    status = model.stat()
    for owner in (-1 if own else status.st_uid, -1):
        with suppress(OSError):
            os.chown(path, owner, status.st_gid)
            break
    mode = stat.S_IMODE(status.st_mode) | (0o600 if own else 0)
    if path.stat().st_gid != status.st_gid:
        mode = mode & ~0o070 | (mode & 0o007) << 3
    with suppress(PermissionError):  # a file system without modes, such as FAT
        shutil.copystat(model, path)
        os.utime(path)
        path.chmod(mode)
