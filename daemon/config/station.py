"""station.toml. It is checked once, on load, and its paths are relative to its own folder."""

import itertools
import re
from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, field

from surfgrade.analysis.documents import load_toml
from surfgrade.analysis.errors import InputError, naming_file
from surfgrade.daemon.config import format_1
from surfgrade.daemon.config.folders import Folders
from surfgrade.daemon.config.keys import Z85, KeyRing
from surfgrade.daemon.config.lines import LINE_KINDS, LineConfig, config_class
from surfgrade.daemon.config.plant import MqttConfig, OpcuaConfig
from surfgrade.daemon.config.private_files import check_closed
from surfgrade.daemon.config.values import Anchor, Command, SettingError, Table, Text, Timeout
from surfgrade.daemon.config.web import WebConfig
from surfgrade.protocols.commands import Label
from surfgrade.protocols.endpoints import DEFAULT_PORT, HOST, Endpoints, Keys

Port = Annotated[int, Meta(ge=1024, le=65526)]
Days = Annotated[float, Meta(gt=0, le=36500)]
Gigabytes = Annotated[float, Meta(gt=0, le=1e9)]
Kind = TypeVar("Kind", bound=LineConfig)
T = TypeVar("T")

# A name becomes part of file names, web addresses, MQTT topics and OPC UA node ids.
_LINE_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,39}")


class RealityCaptureConfig(Table):
    """How a worker on this machine runs RealityCapture."""

    command: Command
    """The program and any first arguments, as a list. Give the program by its full path, or by a
    name on `PATH`."""
    triangles: Annotated[int, Meta(ge=1000, le=50_000_000)] = 700_000
    """The number of triangles to which RealityCapture simplifies each mesh."""
    timeout_s: Timeout = 1800.0
    """The longest time, in seconds, for one reconstruction."""
    stall_s: Timeout = 600.0
    """The longest time, in seconds, for which RealityCapture may report no progress."""
    masks: bool = True
    """Whether the background of each photo is masked, so that RealityCapture ignores it."""
    wine_drive: Annotated[str, Meta(pattern=r"\A[A-Za-z]\Z")] | None = None
    """Only under Wine: the drive letter that stands for `/`. It is usually `"Z"`."""
    settings: dict[Annotated[str, Meta(pattern=r"\A\w+\Z")], Text] = field(default_factory=dict)
    """Settings of RealityCapture that replace surfgrade's, by their keys in its help. Example:
    `{ mvsSmoothingWeight = "1.0" }`. A setting that changes the mesh needs a new model."""


class StorageConfig(Table):
    """When capture pauses for lack of room, and when old raw files are moved or removed."""

    reserve_gb: Gigabytes = 1.0
    """The disk space, in GB, that the station keeps free. Capture pauses when the free space is
    less than this plus the room for one sample."""
    warn_days: Days = 14.0
    """An alarm is active while the station expects the disk to fill within this many days."""
    keep_days: Days | None = None
    """Raw files are removed when they are older than this many days. If `move_to` is set, they
    are moved instead. By default, age removes nothing."""
    keep_free_gb: Gigabytes | None = None
    """While less than this many GB are free, the oldest raw files are removed. If `move_to` is
    set, they are moved instead. By default, a full disk removes nothing."""
    move_to: Text | None = None
    """A folder on another volume. Raw files are moved there instead of being deleted. Without
    `keep_days` and `keep_free_gb`, each sample is moved as soon as it has its result."""


class NetworkConfig(Table):
    """Opens the station to other machines. Every connection then needs a key."""

    listen: str
    """An IPv4 address of this machine, or `"0.0.0.0"` for all of its addresses."""

    def __post_init__(self) -> None:
        try:
            IPv4Address(self.listen)
        except ValueError as error:
            raise ValueError('listen: an IPv4 address of this machine, or "0.0.0.0"') from error


class RemoteConfig(Table):
    """Makes the file a key to a station on another machine."""

    host: Annotated[str, Meta(pattern=r"\A[A-Za-z0-9][A-Za-z0-9._-]{0,252}\Z")]
    station_key: Z85
    secret_key: Z85
    public_key: Z85 | None = None  # for clients whose library cannot derive it


class Config(Table):
    """All the settings of one station. Use `load_config` to get them from a file."""

    format_version: Literal[2] = 2
    """The format of this file. Files of format 1 are also read."""
    name: Label = "station"
    """The station's name. It appears in every event."""
    port: Port = DEFAULT_PORT
    """The first of the station's ten TCP ports. The dashboard uses this port plus 3, and OPC UA
    this port plus 4."""
    data: Text = "data"
    """The folder that holds the archive and the database."""
    workers: Annotated[int, Meta(ge=0, le=256)] = 2
    """How many worker processes `surfgrade run` starts on this machine."""
    job_timeout_s: Timeout = 3600.0
    """The longest time, in seconds, that a worker may spend on one sample."""
    network: NetworkConfig | None = None
    remote: RemoteConfig | None = None
    storage: StorageConfig = field(default_factory=StorageConfig)
    lines: dict[str, LineConfig] = field(default_factory=dict)
    realitycapture: RealityCaptureConfig | None = None
    web: WebConfig = field(default_factory=WebConfig)
    opcua: OpcuaConfig | None = None
    mqtt: MqttConfig | None = None
    # No setting: the new name of each table that the file gives in format 1.
    moved_tables: dict[str, str] = field(default_factory=dict)

    @property
    def endpoints(self) -> Endpoints:
        """How the station is reached by whoever holds this config."""
        if remote := self.remote:
            return Endpoints(self.port, remote.host, Keys(remote.station_key, remote.secret_key))
        if self.network:
            host = HOST if self.network.listen == "0.0.0.0" else self.network.listen
            return Endpoints(self.port, host, KeyRing(Path(self.data)).own)
        return Endpoints(self.port)

    @property
    def dashboard(self) -> str | None:
        """The dashboard's address, unless it is switched off."""
        return self.web.url(Endpoints(self.port).web_port) if self.web.enabled else None

    @property
    def watched_folders(self) -> list[Path]:
        """The inboxes of all lines."""
        return [line.watched_folder for line in self.lines.values() if line.watched_folder]

    def lines_of(self, kind: type[Kind]) -> dict[str, Kind]:
        """The lines of one kind, by name."""
        return {name: line for name, line in self.lines.items() if isinstance(line, kind)}

    def unknown_line(self, name: str) -> str | None:
        """The message for a name that is none of the station's lines. None if it is one."""
        if name in self.lines:
            return None
        return f"there is no line {name!r}: this station has {', '.join(self.lines) or 'none'}"


def load_config(path: Path) -> Config:
    """Read and check a station's config or a key file, of format 1 or 2."""
    written = load_toml(path, dict[str, Any])

    def anchor(name: str) -> str:
        return str(path.absolute().parent / Path(name).expanduser())

    with naming_file(path):
        try:
            config = config_from(format_1.upgraded(written))
            _complete(config, anchor)
            folders = Folders([config.data, config.storage.move_to, *config.watched_folders])
            _check_folders(config, folders)
            _check_nothing_is_shared(config, folders)
        except SettingError as error:
            raise InputError(_describe(error, written)) from error
    config.moved_tables = format_1.moved_tables(written)
    if config.remote:
        check_closed(path)
    return config


def load_own_config(path: Path) -> Config:
    """As `load_config`, for what can only be done on the station's own machine."""
    config = load_config(path)
    if config.remote:
        raise InputError(f"{path}: is a key to a station elsewhere: this needs its station.toml")
    return config


def config_from(document: dict[str, Any]) -> Config:
    """Convert plain values of format 2, such as those that a child process is sent."""
    tables = document.get("lines", {})
    if not isinstance(tables, dict):
        raise SettingError("lines", "give each line a table of its own, such as [lines.dryer]")
    config = _convert(document | {"lines": {}}, Config)
    for name, table in tables.items():
        try:
            _check_name(name, taken=list(config.lines))
            config.lines[name] = _line_from(table)
        except SettingError as error:
            raise error.within(f"lines.{name}") from error
    return config


def _check_name(name: str, taken: list[str]) -> None:
    if not _LINE_NAME.fullmatch(name):
        raise SettingError(
            "", "a line's name is a letter followed by up to 39 letters, digits, - or _"
        )
    for other in ("station", *taken):
        if other.casefold() == name.casefold():
            raise SettingError("", f"the name {other} is already in use: choose another")


def _line_from(table: object) -> LineConfig:
    if not isinstance(table, dict):
        raise SettingError("", "must be a table")
    kind = table.get("kind")
    if not isinstance(kind, str) or kind not in LINE_KINDS:
        raise SettingError("kind", f"must be one of {', '.join(LINE_KINDS)}")
    return _convert(table, config_class(kind))


class _UnknownKey(SettingError):
    def within(self, table: str) -> SettingError:
        return _UnknownKey(f"{table}.{self.key}", self.problem)


def _convert(table: dict[str, Any], shape: type[T]) -> T:
    try:
        return msgspec.convert(table, shape)
    except msgspec.ValidationError as error:
        # msgspec gives the place of an error only within its text.
        problem, _, place = str(error).partition(" - at `$")
        key = place.strip(".`")
        if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", problem):
            dotted = f"{key}.{unknown[1]}".removeprefix(".")
            raise _UnknownKey(dotted, f"unknown key `{unknown[1]}`") from error
        problem = problem.replace("Object missing required field", "missing key")
        raise SettingError(key, problem.replace(" | null", "")) from error


def _describe(error: SettingError, written: dict[str, Any]) -> str:
    key = format_1.key_as_written(error.key, written)
    if isinstance(error, _UnknownKey):
        key = key.rpartition(".")[0]  # the problem names the rest
    return str(SettingError(key, error.problem))


def _complete(config: Config, anchor: Anchor) -> None:
    config.data = anchor(config.data)
    if config.storage.move_to:
        config.storage.move_to = anchor(config.storage.move_to)
    for service in (config.web, config.opcua, config.mqtt):
        if service:
            service.anchor(anchor)
    for name, line in config.lines.items():
        try:
            line.complete(name, config, anchor)
        except SettingError as error:
            raise error.within(f"lines.{name}") from error


def _check_folders(config: Config, folders: Folders) -> None:
    move_to = config.storage.move_to
    for inbox in config.watched_folders:
        for key, folder in (("data", config.data), ("storage.move_to", move_to)):
            if folder and folders.lies_within(folder, inbox):
                problem = f"must not lie within the inbox {inbox}, or it would be imported"
                raise SettingError(key, problem)
    if move_to and folders.lies_within(move_to, config.data):
        raise SettingError("storage.move_to", "must not lie within data")


def _check_nothing_is_shared(config: Config, folders: Folders) -> None:
    for (name, line), (other_name, other) in itertools.permutations(config.lines.items(), 2):
        inbox = line.watched_folder
        if inbox and other.watched_folder and folders.lies_within(inbox, other.watched_folder):
            raise SettingError(
                f"lines.{name}.inbox.path",
                f"the line {other_name} also takes the files in {inbox}: give each line a "
                "folder of its own",
            )
        shared = set(line.exclusive_resources()) & set(other.exclusive_resources())
        for key, value in sorted(shared):
            raise SettingError(f"lines.{name}.{key}", f"the line {other_name} also uses {value}")
