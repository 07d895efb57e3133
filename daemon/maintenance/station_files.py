"""The files that a backup takes beside the archive and the database, and how each is checked."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from os.path import normpath
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from surfgrade.analysis.documents import load_json, load_toml
from surfgrade.analysis.errors import InputError
from surfgrade.analysis.recipes import Recipe, mask_files
from surfgrade.daemon.config.keys import read_key_list
from surfgrade.daemon.config.signing_key import SIGNING_KEY, SigningKey
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.maintenance.disk import SPARE_FILE
from surfgrade.daemon.maintenance.integrity import names_in
from surfgrade.daemon.maintenance.snapshots import KEY_LIST, SIGNING_KEY_FILE, name_in_snapshot
from surfgrade.daemon.store.database import FILE_NAME
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade.analysis.grading import model as models
    from surfgrade.analysis.photos import mat as mats
else:
    models = lazy_module("surfgrade.analysis.grading.model")
    mats = lazy_module("surfgrade.analysis.photos.mat")

UNLISTED = "unlisted"  # in the data folder: restored archive folders that belong to no sample
_LEFT_OUT = ("archive", "incoming", "scratch", "lock", "ballast", SPARE_FILE, UNLISTED, FILE_NAME)
Reader = Callable[[Path], object]  # raises InputError if the file is damaged


@dataclass(frozen=True, slots=True)
class StationFile:
    """A file of the station, which need not exist."""

    name: str  # in a snapshot
    path: Path
    read: Reader | None = None

    def damage_in(self, copy: Path) -> str | None:
        """Say what is wrong with a copy of the file, or return None if it can be used."""
        read = self.read or _READERS_BY_ENDING.get(copy.suffix)
        may_be_empty = not read and self.name.startswith("data/")
        if not may_be_empty and not copy.read_bytes().strip(b"\0 \r\n"):
            return "it is empty"
        try:
            if read:
                read(copy)
        except InputError as error:
            return error.cause
        return None


def station_files(config_path: Path, config: Config) -> list[StationFile]:
    """Return each file that the config names, and what the station keeps in its data."""
    home = config_path.absolute().parent
    data = Path(config.data)
    files = [StationFile(KEY_LIST, data / "keys" / "ring.json", read_key_list)]
    files.append(StationFile(SIGNING_KEY_FILE, data / SIGNING_KEY, SigningKey))
    for entry in sorted(data.iterdir()):
        if not entry.name.startswith((".", *_LEFT_OUT)):
            paths = [entry / name for name in names_in(entry)] if entry.is_dir() else [entry]
            read = _read_model if entry.name == "models" else None
            files += [StationFile(name_in_snapshot(path, home, data), path, read) for path in paths]
    named = [
        StationFile(name_in_snapshot(Path(text), home, data), Path(text), _reader_for(keys))
        for keys, text in settings_in(msgspec.to_builtins(config))
        if Path(text).is_absolute() and keys[-1] not in ("data", "move_to", "path", "folder")
    ]
    named += [StationFile(name_in_snapshot(path, home, data), path) for path in _masks_of(named)]
    by_name: dict[str, StationFile] = {}
    for file in [*named, *files]:
        by_name.setdefault(file.name, file)
    return list(by_name.values())


def _masks_of(files: list[StationFile]) -> list[Path]:
    """The mask images that the recipes among these files name."""
    images = []
    for file in files:
        if file.read is _read_recipe:
            with suppress(InputError):  # a damaged recipe is reported when it is copied
                images += [Path(normpath(path)) for path in mask_files(file.path)]
    return images


def settings_in(value: object, keys: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], str]]:
    """Yield each text in a config with the keys that lead to it, except the words of commands."""
    if isinstance(value, str):
        yield keys, str(value)
    elif isinstance(value, dict):
        for key, inner in value.items():
            if key != "command":
                yield from settings_in(inner, (*keys, key))
    elif isinstance(value, list):
        for index, inner in enumerate(value):
            yield from settings_in(inner, (*keys, index))


def _reader_for(keys: tuple[Any, ...]) -> Reader | None:
    if "models" in keys[-2:-1]:
        return _read_model
    return _READERS_BY_KEY.get(keys[-1])


def _read_model(path: Path) -> object:
    return models.load_model(path)


def _read_mat(path: Path) -> object:
    return mats.load_mat(path)


def _read_recipe(path: Path) -> object:
    return load_toml(path, Recipe)  # without its mask images, which are copied by themselves


def _read_toml(path: Path) -> object:
    return load_toml(path, dict[str, Any])


def _read_json(path: Path) -> object:
    return load_json(path, object)


_READERS_BY_KEY: dict[str, Reader] = {
    "model": _read_model,
    "mat": _read_mat,
    "recipe": _read_recipe,
}
_READERS_BY_ENDING: dict[str, Reader] = {".json": _read_json, ".toml": _read_toml}
