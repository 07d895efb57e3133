"""Which keys and dashboard logins a restored station accepts.

A backup cannot know what was revoked after it was made. So its lists are not trusted:

1. A list that is already in the new data folder stays.
2. If the old data folder can still be read, its lists are taken, because they are current.
3. Otherwise every key is suspended and no login is restored, unless the user vouches for them.
"""

import contextlib
from pathlib import Path

from surfgrade.analysis.documents import load_json
from surfgrade.analysis.errors import InputError, naming_file
from surfgrade.daemon.config.keys import read_key_list
from surfgrade.daemon.config.private_files import changing, save_privately
from surfgrade.daemon.maintenance.snapshots import (
    DESTINATIONS_FILE,
    KEY_LIST,
    SIGNING_KEY_FILE,
    Snapshot,
)
from surfgrade.daemon.store import inspection
from surfgrade.daemon.store.database import DatabaseError

FOLDER = "data/keys/"  # in a snapshot


def restore_access(snapshot: Snapshot, data: Path, keep_access: bool) -> list[str]:
    """Fill the folder of keys in `data`, and return what the user must be told about it."""
    notes = []
    old_keys = _old_keys_folder(snapshot)
    for name in sorted(snapshot.manifest.files):
        file_name = name.removeprefix(FOLDER)
        target = data / "keys" / file_name
        if not name.startswith(FOLDER) or target.exists():
            continue
        if name == SIGNING_KEY_FILE:
            notes += _restore_signing_key(snapshot, target)
        elif old_keys and _copy_list(old_keys / file_name, target, is_key_list=name == KEY_LIST):
            notes.append(f"{target} was taken from {old_keys}, which is newer than the backup")
        elif name == DESTINATIONS_FILE:
            notes += _restore_destinations(snapshot, target)
        elif not snapshot.has_intact(name):
            notes.append(f"{snapshot.path / name} is damaged: issue keys and add users again")
        elif keep_access and name not in snapshot.manifest.outdated:
            _copy_list(snapshot.path / name, target, is_key_list=name == KEY_LIST)
        elif name == KEY_LIST:
            notes += _restore_suspended(snapshot.path / name, target)
        else:
            notes.append(
                f"the logins in {name} were not restored, because some may have been removed "
                "after the backup. Add each user again with `surfgrade users add`."
            )
    return notes


def _restore_signing_key(snapshot: Snapshot, target: Path) -> list[str]:
    """This key admits nobody, and the restored records can only be continued with it."""
    source = snapshot.path / SIGNING_KEY_FILE
    if not snapshot.has_intact(SIGNING_KEY_FILE):
        return [
            f"{source} is damaged, so the station signs with a new key, as `verify` will report"
        ]
    _copy_list(source, target, is_key_list=False)
    return []


def _restore_destinations(snapshot: Snapshot, target: Path) -> list[str]:
    """They are restored in any case, since a station that tells nobody is the greater danger."""
    source = snapshot.path / DESTINATIONS_FILE
    if not snapshot.has_intact(DESTINATIONS_FILE):
        return [f"{source} is damaged: add each destination again with `surfgrade notices add`"]
    _copy_list(source, target, is_key_list=False)
    return [
        "the station sends notices and pings to the destinations in the backup: "
        "check them with `surfgrade notices list` before you start it"
    ]


def _restore_suspended(source: Path, target: Path) -> list[str]:
    key_list = read_key_list(source)
    names = key_list.suspend_all()
    with changing(target.parent):
        save_privately(target, key_list)
    if not names:
        return []
    return [
        f"these keys are suspended, because they may have been revoked after the backup: "
        f"{', '.join(names)}. Run `surfgrade keys reinstate NAME` for each that is still in use."
    ]


def _copy_list(source: Path, target: Path, is_key_list: bool) -> bool:
    """Returns False if the source cannot be read."""
    try:
        document = read_key_list(source) if is_key_list else load_json(source, object)
    except InputError:
        return False
    with naming_file(target), changing(target.parent):
        save_privately(target, document)
    return True


def _old_keys_folder(snapshot: Snapshot) -> Path | None:
    """Find the folder that was backed up. On this machine, another station may have its path."""
    if not snapshot.manifest.data:
        return None
    old_data = Path(snapshot.manifest.data)
    with contextlib.suppress(InputError):
        current = read_key_list(old_data / "keys" / "ring.json")
        if current.station_secret == read_key_list(snapshot.path / KEY_LIST).station_secret:
            return old_data / "keys"
    with contextlib.suppress(DatabaseError):
        if inspection.log_id_of(old_data) == inspection.log_id_of(snapshot.path / "data"):
            return old_data / "keys"
    return None
