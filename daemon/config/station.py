"""station.toml. Validated once, on load; its paths are relative to its own folder."""

from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, field

from surfgrade.analysis.documents import load_toml
from surfgrade.analysis.errors import InputError
from surfgrade.analysis.photos.photo_sets import LEAST_VIEWS, MOST_VIEWS
from surfgrade.analysis.recipes import BUILT_IN
from surfgrade.analysis.surfaces.units import micrometres_per
from surfgrade.daemon.config.keys import Z85, KeyRing
from surfgrade.daemon.config.plant import MqttConfig, OpcuaConfig
from surfgrade.daemon.config.private_files import check_closed
from surfgrade.daemon.config.values import Minutes, Seconds, Table, Text, Timeout
from surfgrade.daemon.config.web import WebConfig
from surfgrade.protocols.commands import Label
from surfgrade.protocols.endpoints import DEFAULT_PORT, HOST, Endpoints, Keys
from surfgrade.protocols.events import Line
from surfgrade.protocols.jobs import Engine

Port = Annotated[int, Meta(ge=1024, le=65526)]
Days = Annotated[float, Meta(gt=0, le=36500)]
Gigabytes = Annotated[float, Meta(gt=0, le=1e9)]
Channel = Annotated[int, Meta(ge=1, le=99)]
Command = Annotated[list[str], Meta(min_length=1)]


class InboxConfig(Table):
    path: Text = "inbox"
    settle_s: Timeout = 2.0
    patience_s: Seconds = 15.0
    pitch_um: Annotated[float, Meta(ge=1e-6, le=1e9)] | None = None
    unit: str | None = None

    def __post_init__(self) -> None:
        if self.unit is not None:
            try:
                micrometres_per(self.unit)
            except InputError as error:
                raise ValueError(f"unit: {error}") from error


class ReferenceConfig(Table):
    name: Label
    tolerance_pct: Annotated[dict[str, Annotated[float, Meta(gt=0, le=1000)]], Meta(min_length=1)]
    nominal: dict[str, Annotated[float, Meta(ge=-1e300, le=1e300)]] = field(default_factory=dict)
    every_h: Annotated[float, Meta(ge=0.0001, le=10000)] = 24.0
    command: Command | None = None

    def __post_init__(self) -> None:
        if unknown := self.nominal.keys() - self.tolerance_pct.keys():
            raise ValueError(f"{min(unknown)} has a nominal value, and no tolerance_pct")


class CoatingConfig(Table):
    recipe: Text = "coating"
    model: Text = "models/coating.json"
    product: Label | None = None
    models: dict[Label, Text] = field(default_factory=dict)
    command: Command | None = None
    folder: Text = "."
    timeout_s: Timeout = 600.0
    every_min: Minutes | None = None
    fields: Annotated[int, Meta(ge=1, le=1000)] = 1
    stitch_gap_s: Timeout = 120.0
    reference: ReferenceConfig | None = None

    def __post_init__(self) -> None:
        if self.every_min and not self.command:
            raise ValueError("every_min needs a command that starts the measurement")


class PowderConfig(Table):
    recipe: Text = "powder"
    model: Text = "models/powder.json"
    product: Label | None = None
    models: dict[Label, Text] = field(default_factory=dict)
    engine: Engine | None = None
    mat: Text | None = None
    photos: Annotated[int, Meta(ge=3, le=720)] = 33
    step_deg: Annotated[float, Meta(gt=0, le=120)] = 11.0
    settle_s: Seconds = 0.5
    clear_s: Seconds = 0.0
    dose_s: Seconds = 0.0
    every_min: Minutes | None = None
    angle_tolerance_deg: Annotated[float, Meta(gt=0, le=180)] = 2.0
    reference: ReferenceConfig | None = None

    def __post_init__(self) -> None:
        if self.reference and self.reference.command:
            raise ValueError("reference.command is only for the coating line")
        if not 300 <= self.photos * self.step_deg < 360 + self.step_deg:
            raise ValueError(
                f"photos × step_deg is {self.photos * self.step_deg:g}°, and must make one turn"
            )


class TurntableConfig(Table):
    port: Text
    protocol: Literal["grbl", "zaber"] = "grbl"
    baud: Annotated[int, Meta(ge=300, le=4_000_000)] = 115200
    speed_deg_s: Annotated[float, Meta(ge=0.1, le=1000)] = 15.0
    acceleration_deg_s2: Annotated[float, Meta(ge=0.1, le=100_000)] | None = None
    start_input: Channel | str | None = None
    device: Channel = 1
    axis: Annotated[int, Meta(ge=1, le=9)] = 1
    dose_output: Channel = 1
    clear_output: Channel = 2

    def __post_init__(self) -> None:
        is_grbl, pin = self.protocol == "grbl", self.start_input
        if is_grbl and pin not in (None, *"PXYZ"):
            raise ValueError('start_input: for GRBL it is the pin "P", "X", "Y" or "Z"')
        if not is_grbl and isinstance(pin, str):
            raise ValueError("start_input: for Zaber it is a channel's number")
        if is_grbl and (self.device, self.axis, self.dose_output, self.clear_output) != (
            1,
            1,
            1,
            2,
        ):
            raise ValueError('device, axis and the outputs are only for protocol = "zaber"')
        if self.dose_output == self.clear_output:
            raise ValueError("dose_output and clear_output must differ")


class CameraConfig(Table):
    model: Text = "Nikon DSC D810"
    port: Text | None = None
    timeout_s: Timeout = 30.0
    settings: dict[str, str | int] = field(default_factory=dict)
    retakes: Annotated[int, Meta(ge=0, le=100)] = 2
    move_while_downloading: bool = True


class RealityCaptureConfig(Table):
    command: Command
    triangles: Annotated[int, Meta(ge=1000, le=50_000_000)] = 700_000
    timeout_s: Timeout = 1800.0
    stall_s: Timeout = 600.0
    masks: bool = True
    wine_drive: Annotated[str, Meta(pattern=r"\A[A-Za-z]\Z")] | None = None


class SimulatorsConfig(Table):
    turntable_link: Text
    camera_port: Annotated[int, Meta(ge=1024, le=65535)]
    photo_width_px: Annotated[int, Meta(ge=480, le=7380)] = 900
    product: Literal["trim", "whole"] = "trim"


class StorageConfig(Table):
    reserve_gb: Gigabytes = 1.0
    warn_days: Days = 14.0
    keep_days: Days | None = None
    keep_free_gb: Gigabytes | None = None
    move_to: Text | None = None


class NetworkConfig(Table):
    listen: str

    def __post_init__(self) -> None:
        try:
            IPv4Address(self.listen)
        except ValueError as error:
            raise ValueError('listen: an IPv4 address of this machine, or "0.0.0.0"') from error


class RemoteConfig(Table):
    host: Annotated[str, Meta(pattern=r"\A[A-Za-z0-9][A-Za-z0-9._-]{0,252}\Z")]
    station_key: Z85
    secret_key: Z85
    public_key: Z85 | None = None  # for clients whose library cannot derive it


class Config(Table):
    format_version: Literal[1] = 1
    name: Label = "station"
    port: Port = DEFAULT_PORT
    data: Text = "data"
    workers: Annotated[int, Meta(ge=0, le=256)] = 2
    job_timeout_s: Timeout = 3600.0
    network: NetworkConfig | None = None
    remote: RemoteConfig | None = None
    storage: StorageConfig = field(default_factory=StorageConfig)
    inbox: InboxConfig = field(default_factory=InboxConfig)
    coating: CoatingConfig = field(default_factory=CoatingConfig)
    powder: PowderConfig = field(default_factory=PowderConfig)
    turntable: TurntableConfig | None = None
    camera: CameraConfig = field(default_factory=CameraConfig)
    realitycapture: RealityCaptureConfig | None = None
    simulators: SimulatorsConfig | None = None
    web: WebConfig = field(default_factory=WebConfig)
    opcua: OpcuaConfig | None = None
    mqtt: MqttConfig | None = None

    def __post_init__(self) -> None:
        if self.powder.every_min and not self.turntable:
            raise ValueError("powder.every_min needs a [turntable]")
        is_built_in = self.turntable and self.engine == "builtin"
        if is_built_in and not LEAST_VIEWS <= self.powder.photos <= MOST_VIEWS:
            raise ValueError(
                f"powder.photos: the built-in engine takes {LEAST_VIEWS} to {MOST_VIEWS}"
            )

    @property
    def engine(self) -> Engine:
        return self.powder.engine or ("realitycapture" if self.realitycapture else "builtin")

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
        return self.web.url(Endpoints(self.port).web_port) if self.web.enabled else None

    def line(self, line: Line) -> CoatingConfig | PowderConfig:
        return self.coating if line == "coating" else self.powder


def load_config(path: Path) -> Config:
    config = load_toml(path, Config)
    if config.remote:
        check_closed(path)

    def anchored(name: str) -> str:
        return str(path.absolute().parent / Path(name).expanduser())

    config.data, config.inbox.path = anchored(config.data), anchored(config.inbox.path)
    config.coating.folder = anchored(config.coating.folder)
    for line in (config.coating, config.powder):
        line.model = anchored(line.model)
        line.models = {product: anchored(path) for product, path in line.models.items()}
        line.recipe = line.recipe if line.recipe in BUILT_IN else anchored(line.recipe)
    if config.storage.move_to:
        config.storage.move_to = anchored(config.storage.move_to)
    if config.powder.mat:
        config.powder.mat = anchored(config.powder.mat)
    if config.turntable and "://" not in config.turntable.port:
        config.turntable.port = anchored(config.turntable.port)
    if config.simulators:
        config.simulators.turntable_link = anchored(config.simulators.turntable_link)
    for service in (config.web, config.opcua, config.mqtt):
        if service:
            service.anchor(anchored)
    for key, folder in (("data", config.data), ("storage.move_to", config.storage.move_to)):
        if folder and Path(folder).resolve().is_relative_to(Path(config.inbox.path).resolve()):
            raise InputError(
                f"{path}: {key} must not lie within inbox.path, or it would be imported"
            )
    if (move_to := config.storage.move_to) and Path(move_to).resolve().is_relative_to(
        Path(config.data).resolve()
    ):
        raise InputError(f"{path}: storage.move_to must not lie within data")
    return config


def load_own_config(path: Path) -> Config:
    """For what can only be done on the station's own machine."""
    if (config := load_config(path)).remote:
        raise InputError(f"{path}: is a key to a station elsewhere: this needs its station.toml")
    return config
