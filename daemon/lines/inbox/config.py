"""The settings of a line that takes whatever files arrive in a folder."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta, field

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.sample_input import SampleInput, StitchFields, SurfaceFile
from surfgrade.analysis.units import micrometres_per
from surfgrade.daemon.config.lines import LineConfig
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.config.values import Anchor, Seconds, SettingError, Table, Text, Timeout
from surfgrade.daemon.lines.checks import Check, CheckContext
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade.daemon.lines.inbox import checks as inbox_checks
    from surfgrade.daemon.lines.inbox import line as inbox_line
    from surfgrade.daemon.lines.line import Line, LineContext
else:
    inbox_checks = lazy_module("surfgrade.daemon.lines.inbox.checks")
    inbox_line = lazy_module("surfgrade.daemon.lines.inbox.line")


class InboxConfig(Table):
    """A watched folder, and what its files do not state themselves."""

    path: Text = "inbox"
    """The folder that the station watches. Subfolders are included."""
    settle_s: Timeout = 2.0
    """How long, in seconds, a file must stay unchanged before the station takes it. On a network
    share, set it above the attribute cache time of the mount."""
    patience_s: Seconds = 15.0
    """How long, in seconds, the station waits for the rest of a file that looks unfinished."""
    text_patience_s: Seconds = 120.0
    """How many seconds a text export must stay unchanged if nothing shows that it is complete."""
    take_old_files: bool = False
    """Also grade the files that were over an hour old when the station first watched the folder."""
    lot_folders: bool = False
    """Each subfolder of the inbox names the lot of the files that arrive in it untriggered."""
    pitch_um: Annotated[float, Meta(ge=1e-6, le=1e9)] | None = None
    """The distance between points, in µm, for files that do not state it."""
    unit: str | None = None
    """The unit of length for files that do not state it: `nm`, `um`, `mm`, `cm`, `m` or `in`."""

    def __post_init__(self) -> None:
        if self.unit is not None:
            try:
                micrometres_per(self.unit)
            except InputError as error:
                raise ValueError(f"unit: {error}") from error


class InboxLineConfig(LineConfig, kw_only=True, tag="inbox"):
    """A line with an inbox and nothing else. It takes no triggers."""

    recipe: Text = "coating"
    inbox: InboxConfig = field(default_factory=InboxConfig)
    fields: Annotated[int, Meta(ge=1, le=1000)] = 1
    """How many fields make one stitch. With 1, every file is a sample of its own."""
    stitch_gap_s: Timeout = 120.0
    """The longest pause, in seconds, between two files of the same stitch."""
    meshes_to: Text | None = None
    """The name of another line. A mesh that arrives without a trigger becomes a sample of that
    line, and gets its recipe, product and model."""

    @property
    def watched_folder(self) -> Path:
        return Path(self.inbox.path)

    @property
    def mesh_line(self) -> str | None:
        return self.meshes_to

    @property
    def can_trigger(self) -> bool:
        return False

    def parts(self) -> dict[str, str]:
        return {"inbox": "Inbox", "export": "Exports"}

    def sample_input(self, *, file_count: int = 1) -> SampleInput:
        if file_count > 1:
            return StitchFields(fields=self.fields, pitch_um=self.inbox.pitch_um)
        return SurfaceFile(pitch_um=self.inbox.pitch_um, unit=self.inbox.unit)

    def complete(self, name: str, station: Config, anchor: Anchor) -> None:
        super().complete(name, station, anchor)
        self.inbox.path = anchor(self.inbox.path)
        if self.meshes_to and (problem := station.unknown_line(self.meshes_to)):
            raise SettingError("meshes_to", problem)
        if not self.can_trigger and (self.every_min or self.reference):
            raise SettingError("", 'every_min and reference need kind = "instrument"')

    def checks(self, context: CheckContext) -> Iterator[Check]:
        yield Check("inbox", partial(inbox_checks.check_inbox, self.watched_folder))

    def build(self, context: "LineContext") -> "Line":
        return inbox_line.InboxLine(self, context)
