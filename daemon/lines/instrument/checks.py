"""What `surfgrade check` tries of an instrument."""

import shutil
from pathlib import Path

from surfgrade.analysis.errors import InputError


def check_script(command: list[str], *, folder: Path, line: str, key: str) -> str:
    """Make sure that a script could be started. It is not run, as it would move the instrument."""
    script = command[0]
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder: change lines.{line}.folder")
    if not shutil.which(folder / script if "/" in script else script):
        raise InputError(f"{script} is not there, or not executable: check lines.{line}.{key}")
    return f"{script} can be started; `surfgrade trigger --line {line}` runs it"
