"""What `surfgrade check` tries of an inbox."""

import os
from pathlib import Path

from surfgrade.analysis.errors import InputError
from surfgrade.drivers.export_folder import ExportFolder


def check_inbox(path: Path) -> str:
    """List the folder, and make sure that its files may be read."""
    folder = ExportFolder(path, settle_s=0)
    try:
        names = folder.scan()
    except OSError as error:
        raise InputError(
            f"cannot list {path} ({error.strerror}): mount the share, or change inbox.path"
        ) from error
    for name in sorted(names):
        if not os.access(path / name, os.R_OK):
            raise InputError(f"this user may not read {name}: check the mount's uid and file_mode")
    return f"{path}, {len(names)} files"
