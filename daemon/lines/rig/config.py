"""The settings of a line that photographs heaps on a turntable."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta, field

from surfgrade.analysis.errors import InputError, blaming
from surfgrade.analysis.photos.mat import Mat, check_bars, load_mat, standard_mat
from surfgrade.analysis.photos.photo_sets import LEAST_VIEWS, MOST_VIEWS
from surfgrade.analysis.sample_input import BUILT_IN_ENGINE, PhotoSet
from surfgrade.daemon.config.lines import LineConfig
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.config.values import Anchor, Seconds, SettingError, Table, Text, Timeout
from surfgrade.drivers.devices import CameraSettings, Output, Pacing, TurntableSettings
from surfgrade.drivers.registry import CAMERAS, TURNTABLES
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade.daemon.jobs import engines
    from surfgrade.daemon.lines.line import Line, LineContext
    from surfgrade.daemon.lines.rig import line as rig_line
else:
    engines = lazy_module("surfgrade.daemon.jobs.engines")
    rig_line = lazy_module("surfgrade.daemon.lines.rig.line")

Channel = Annotated[int, Meta(ge=1, le=99)]
_DEFAULT_RAMP_S = 0.25  # from rest to full speed


class TurntableConfig(Table):
    """The turntable's controller, with its inputs and outputs."""

    port: Text
    protocol: Text = "grbl"
    baud: Annotated[int, Meta(ge=300, le=4_000_000)] = 115200
    speed_deg_s: Annotated[float, Meta(ge=0.1, le=1000)] = 15.0
    acceleration_deg_s2: Annotated[float, Meta(ge=0.1, le=100_000)] | None = None
    start_input: Channel | str | None = None
    device: Channel = 1
    axis: Annotated[int, Meta(ge=1, le=9)] = 1
    dose_output: Channel = 1
    clear_output: Channel = 2

    def __post_init__(self) -> None:
        if self.protocol not in TURNTABLES:
            raise ValueError(f"protocol: use {' or '.join(TURNTABLES)}, not {self.protocol!r}")
        TURNTABLES[self.protocol].check(self.driver_settings())
        if self.dose_output == self.clear_output:
            raise ValueError("dose_output and clear_output must differ")

    def driver_settings(self, outputs_in_use: Iterable[Output] = ()) -> TurntableSettings:
        """Return what the table's driver is told."""
        acceleration_deg_s2 = self.acceleration_deg_s2 or self.speed_deg_s / _DEFAULT_RAMP_S
        return TurntableSettings(
            port=self.port,
            pacing=Pacing(self.speed_deg_s, acceleration_deg_s2),
            baud=self.baud,
            start_input=self.start_input,
            device=self.device,
            axis=self.axis,
            dose_output=self.dose_output,
            clear_output=self.clear_output,
            outputs_in_use=frozenset(outputs_in_use),
        )


class CameraConfig(Table):
    """The camera, by gphoto2's names. Without a port it is the only one on USB."""

    driver: Text = "gphoto2"
    model: Text = "Nikon DSC D810"
    port: Text | None = None
    timeout_s: Timeout = 30.0
    settings: dict[str, str | int] = field(default_factory=dict)
    retakes: Annotated[int, Meta(ge=0, le=100)] = 2
    move_while_downloading: bool = True

    def __post_init__(self) -> None:
        if self.driver not in CAMERAS:
            raise ValueError(f"driver: use {' or '.join(CAMERAS)}, not {self.driver!r}")

    def driver_settings(self) -> CameraSettings:
        """Return what the camera's driver is told."""
        return CameraSettings(
            model=self.model, port=self.port, settings=self.settings, timeout_s=self.timeout_s
        )


class SimulatorsConfig(Table):
    """A simulated turntable and camera, which `surfgrade run` starts beside the station."""

    turntable_link: Text
    camera_port: Annotated[int, Meta(ge=1024, le=65535)]
    photo_width_px: Annotated[int, Meta(ge=480, le=7380)] = 900
    product: Literal["trim", "whole"] = "trim"


class RigConfig(LineConfig, kw_only=True, tag="rig"):
    """A turntable and a camera. Without a turntable, it only grades meshes from other lines."""

    recipe: Text = "powder"
    engine: Text = ""  # by default RealityCapture if the station has it, and else the built-in one
    mat: Text | None = None
    mat_bars_mm: tuple[float, float] | None = None  # the x and y bars, as measured on the print
    dose_g: Annotated[float, Meta(gt=0, le=1e6)] | None = None  # the mass of every heap
    photos: Annotated[int, Meta(ge=3, le=720)] = 33
    step_deg: Annotated[float, Meta(gt=0, le=120)] = 11.0
    settle_s: Seconds = 0.5
    clear_s: Seconds = 0.0
    dose_s: Seconds = 0.0
    angle_tolerance_deg: Annotated[float, Meta(gt=0, le=180)] = 2.0
    turntable: TurntableConfig | None = None
    camera: CameraConfig = field(default_factory=CameraConfig)
    simulators: SimulatorsConfig | None = None

    def __post_init__(self) -> None:
        if self.reference and self.reference.command:
            raise ValueError('reference.command is only for a line of kind = "instrument"')
        if self.every_min and not self.turntable:
            raise ValueError("every_min needs a turntable")
        if self.mat_bars_mm:
            try:
                check_bars(self.mat_bars_mm)
            except InputError as error:
                raise ValueError(f"mat_bars_mm: {error.cause}") from error
        turn_deg = self.photos * self.step_deg
        if not 300 <= turn_deg < 360 + self.step_deg:
            raise ValueError(f"photos × step_deg is {turn_deg:g}°, and must make one turn")

    @property
    def can_trigger(self) -> bool:
        return self.turntable is not None

    def parts(self) -> dict[str, str]:
        if not self.turntable:
            return {}
        return {"turntable": "Turntable", "camera": "Camera", "reconstruction": "Reconstruction"}

    def exclusive_resources(self) -> Iterator[tuple[str, str]]:
        if self.turntable:
            yield "turntable.port", self.turntable.port
            yield "camera.port", self.camera.port or "the only camera on USB"

    def load_mat(self) -> Mat | None:
        """The mat on the table. An outside engine can do without one, and then gives no scale."""
        if not self.mat:
            is_standard = self.engine == BUILT_IN_ENGINE or self.mat_bars_mm is not None
            return standard_mat().with_bars(self.mat_bars_mm) if is_standard else None
        mat = load_mat(Path(self.mat))
        with blaming(self.mat):
            engines.engine_kind(self.engine).check_mat(mat)
            return mat.with_bars(self.mat_bars_mm)

    def sample_input(self, *, file_count: int = 1) -> PhotoSet:
        return PhotoSet(mat=self.load_mat(), engine=self.engine, dose_g=self.dose_g)

    def complete(self, name: str, station: Config, anchor: Anchor) -> None:
        super().complete(name, station, anchor)
        if not self.engine:
            self.engine = "realitycapture" if station.realitycapture else BUILT_IN_ENGINE
        elif self.engine != BUILT_IN_ENGINE:
            try:
                engines.engine_kind(self.engine)
            except InputError as error:
                raise SettingError("engine", error.cause) from error
        is_built_in = self.turntable is not None and self.engine == BUILT_IN_ENGINE
        if is_built_in and not LEAST_VIEWS <= self.photos <= MOST_VIEWS:
            raise SettingError("photos", f"the built-in engine takes {LEAST_VIEWS} to {MOST_VIEWS}")
        if self.mat:
            self.mat = anchor(self.mat)
        if self.turntable and "://" not in self.turntable.port:
            self.turntable.port = anchor(self.turntable.port)
        if self.simulators:
            self.simulators.turntable_link = anchor(self.simulators.turntable_link)

    def build(self, context: "LineContext") -> "Line":
        return rig_line.RigLine(self, context)
