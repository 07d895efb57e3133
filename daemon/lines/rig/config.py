"""The settings of a line that photographs heaps on a turntable."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta, field

from surfgrade.analysis.errors import InputError, naming_file
from surfgrade.analysis.photos.mat import Mat, check_bars, load_mat, standard_mat
from surfgrade.analysis.photos.photo_sets import LEAST_VIEWS, MOST_VIEWS
from surfgrade.analysis.sample_input import BUILT_IN_ENGINE, PhotoSet
from surfgrade.daemon.config.lines import LineConfig
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.config.values import Anchor, Seconds, SettingError, Table, Text, Timeout
from surfgrade.daemon.lines.checks import Check, CheckContext
from surfgrade.drivers.devices import (
    CameraSettings,
    OnFrame,
    Output,
    Pacing,
    PhotoFormat,
    TurntableSettings,
)
from surfgrade.drivers.registry import CAMERAS, TURNTABLES
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade.daemon.jobs import engines
    from surfgrade.daemon.lines.line import Line, LineContext
    from surfgrade.daemon.lines.rig import checks as rig_checks
    from surfgrade.daemon.lines.rig import line as rig_line
else:
    engines = lazy_module("surfgrade.daemon.jobs.engines")
    rig_checks = lazy_module("surfgrade.daemon.lines.rig.checks")
    rig_line = lazy_module("surfgrade.daemon.lines.rig.line")

Channel = Annotated[int, Meta(ge=1, le=99)]
_DEFAULT_RAMP_S = 0.25  # from rest to full speed


class TurntableConfig(Table):
    """The turntable's controller, with its inputs and outputs."""

    port: Text
    """The controller's serial port, as a device path or a pyserial URL."""
    protocol: Text = "grbl"
    """The kind of controller: `grbl`, which includes grblHAL and FluidNC, or `zaber`."""
    baud: Annotated[int, Meta(ge=300, le=4_000_000)] = 115200
    """The speed of the serial port, in baud."""
    speed_deg_s: Annotated[float, Meta(ge=0.1, le=1000)] = 15.0
    """The table's top speed, in degrees per second."""
    acceleration_deg_s2: Annotated[float, Meta(ge=0.1, le=100_000)] | None = None
    """The table's acceleration, in degrees per second squared. By default, the table reaches its
    top speed in 0.25 s, unless a GRBL controller is set to a lower acceleration."""
    start_input: Channel | str | None = None
    """The input that triggers a sample: a GRBL pin (`"P"`, `"X"`, `"Y"` or `"Z"`), or the number
    of a Zaber input channel."""
    device: Channel = 1
    """Only for Zaber: the address of the device."""
    axis: Annotated[int, Meta(ge=1, le=9)] = 1
    """Only for Zaber: the number of the axis."""
    dose_output: Channel = 1
    """Only for Zaber: the output channel that starts the doser."""
    clear_output: Channel = 2
    """Only for Zaber: the output channel that clears the table."""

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
            pacing=Pacing(
                self.speed_deg_s,
                acceleration_deg_s2,
                keeps_gentler=self.acceleration_deg_s2 is None,
            ),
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
    """The camera's driver. The only one is `gphoto2`."""
    model: Text = "Nikon DSC D810"
    """The camera's model, as gphoto2 names it. It is used only if `port` is set."""
    port: Text | None = None
    """The camera's port, as gphoto2 names it, such as `"usb:001,004"`. By default, the only
    camera on USB is used."""
    timeout_s: Timeout = 30.0
    """The longest time for one photo, in seconds."""
    format: PhotoFormat = "raw"
    """The files that each photo gives. Of a pair, the JPEG is used for the reconstruction."""
    settings: dict[str, str | int] = field(default_factory=dict)
    """gphoto2 settings that replace or add to those of the camera's profile. With the value `""`,
    the station leaves that setting as it is on the camera."""
    shutter_life_cycles: Annotated[int, Meta(ge=1, le=10**9)] = 200_000
    """The number of cycles for which the maker rates a mechanical shutter, less those that it made
    before this station used it. The default is that of a new Nikon D810."""
    retakes: Annotated[int, Meta(ge=0, le=100)] = 2
    """How many failed photos of one photo set are taken again."""
    move_while_downloading: bool = True
    """Whether the table turns while the last photo is being downloaded. Set it to `false` if
    photos show the table in motion."""

    def __post_init__(self) -> None:
        if self.driver not in CAMERAS:
            raise ValueError(f"driver: use {' or '.join(CAMERAS)}, not {self.driver!r}")

    def driver_settings(self, on_frame: OnFrame | None = None) -> CameraSettings:
        """Return what the camera's driver is told."""
        return CameraSettings(
            model=self.model,
            port=self.port,
            settings=self.settings,
            timeout_s=self.timeout_s,
            photo_format=self.format,
            on_frame=on_frame,
        )


class SimulatorsConfig(Table):
    """A simulated turntable and camera, which `surfgrade run` starts beside the station."""

    turntable_link: Text
    """The path at which the simulated turntable's serial port appears. Give the same path as
    `turntable.port`."""
    camera_port: Annotated[int, Meta(ge=1024, le=65535)]
    """The TCP port of the simulated camera, on 127.0.0.1."""
    photo_width_px: Annotated[int, Meta(ge=480, le=7380)] = 900
    """The width of the simulated photos, in pixels."""
    product: Literal["trim", "whole"] = "trim"
    """The kind of milk powder that is simulated."""
    conditions: Literal["laboratory", "plant"] = "laboratory"
    """`plant` gives harder photos: translucent powder, uneven lamps, and a dusty, wavy mat."""


class RigConfig(LineConfig, kw_only=True, tag="rig"):
    """A turntable and a camera. Without a turntable, it only grades meshes from other lines."""

    recipe: Text = "powder"
    engine: Text = ""
    """The reconstruction engine: `builtin` or `realitycapture`. The default is `realitycapture`
    if the station has a `[realitycapture]` table, and otherwise `builtin`."""
    mat: Text | None = None
    """The mat.json file that describes the mat. By default, the built-in engine expects the mat
    that `surfgrade mat` prints. RealityCapture needs this key or `mat_bars_mm`, or else heaps
    have no scale and get no grade."""
    mat_bars_mm: tuple[float, float] | None = None
    """The lengths of the two bars on your print of the standard mat, in mm, as `[x, y]`. Unless
    they are given here or in the mat.json, a heap has no volume and no density."""
    dose_g: Annotated[float, Meta(gt=0, le=1e6)] | None = None
    """The mass of every heap, in grams, for its density. A trigger can give another mass."""
    photos: Annotated[int, Meta(ge=3, le=720)] = 33
    """The number of photos of each heap. The built-in engine needs at least 12. `photos` times
    `step_deg` must make one turn."""
    step_deg: Annotated[float, Meta(gt=0, le=120)] = 11.0
    """The angle between two photos, in degrees."""
    settle_s: Seconds = 0.5
    """The pause between the end of a move and its photo, in seconds."""
    clear_s: Seconds = 0.0
    """The length of the pulse that clears the table, in seconds. With 0 there is no pulse."""
    dose_s: Seconds = 0.0
    """The length of the pulse that pours a heap, in seconds. With 0 there is no pulse."""
    check_table: bool | None = None
    """Whether the camera must see a bare mat before a heap is poured. By default it must if
    `clear_s` is set. Set it to true if the table is cleared by hand, or by another machine."""
    angle_tolerance_deg: Annotated[float, Meta(gt=0, le=180)] = 2.0
    """By how many degrees a step that the photos show may differ from the step that the
    controller reports."""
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

    @property
    def checks_table(self) -> bool:
        """Whether the line looks at the table before it pours a heap."""
        is_wanted = bool(self.clear_s) if self.check_table is None else self.check_table
        return is_wanted and bool(self.dose_s)

    @property
    def can_repeat(self) -> bool:
        return True

    @property
    def files_per_capture(self) -> int:
        return self.photos

    def parts(self) -> dict[str, str]:
        if not self.turntable:
            return {}
        parts = {"turntable": "Turntable", "camera": "Camera", "reconstruction": "Reconstruction"}
        return parts | {"clearing": "Clearing"} if self.checks_table else parts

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
        with naming_file(self.mat):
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

    def checks(self, context: CheckContext) -> Iterator[Check]:
        if self.turntable:
            yield from rig_checks.rig_checks(self, context)

    def build(self, context: "LineContext") -> "Line":
        return rig_line.RigLine(self, context)
