"""What every `[lines.NAME]` table has, and the list of the kinds of line.

To add a kind, write a module with a subclass of `LineConfig` whose `build` returns the line, and
list that class in `LINE_KINDS`. Clients read the configuration too, so the module should be light.
"""

import pkgutil
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from msgspec import Meta, field

from surfgrade.analysis.recipes import BUILT_IN
from surfgrade.analysis.sample_input import SampleInput, SurfaceFile
from surfgrade.daemon.config.values import Anchor, Command, Minutes, SettingError, Table, Text
from surfgrade.protocols.commands import Label, ValueName

if TYPE_CHECKING:
    from surfgrade.daemon.config.station import Config

LINE_KINDS = {
    "rig": "surfgrade.daemon.lines.rig.config:RigConfig",
    "instrument": "surfgrade.daemon.lines.instrument.config:InstrumentConfig",
    "inbox": "surfgrade.daemon.lines.inbox.config:InboxLineConfig",
}
_VariableName = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9_]{1,80}\Z")]
_Topic = Annotated[str, Meta(pattern=r"\A[^+#\x00]{1,1000}\Z")]


class ReferenceConfig(Table):
    """The artefact that a line measures from time to time, to check for drift."""

    name: Label
    """The name of the reference artefact. A new name starts a new baseline."""
    tolerance_pct: Annotated[dict[str, Annotated[float, Meta(gt=0, le=1000)]], Meta(min_length=1)]
    """How far each feature may move from its baseline, in percent. Example: `{ "WB.Sq" = 3 }`."""
    nominal: dict[str, Annotated[float, Meta(ge=-1e300, le=1e300)]] = field(default_factory=dict)
    """The certified value of each feature, if you have one. For other features, the first
    measurement is the baseline."""
    every_h: Annotated[float, Meta(ge=0.0001, le=10000)] = 24.0
    """The time between two checks, in hours."""
    command: Command | None = None
    """Only for an instrument: a script, with its arguments, that measures the artefact and
    exports to `SURFGRADE_EXPORT`. Without it, an alarm asks the operator to do the check."""

    def __post_init__(self) -> None:
        if unknown := self.nominal.keys() - self.tolerance_pct.keys():
            raise ValueError(f"{min(unknown)} has a nominal value, and no tolerance_pct")


class LineConfig(Table, kw_only=True, tag_field="kind"):
    """The settings of any line. The rest of the station knows a line only through this class."""

    recipe: Text
    """The name of a built-in recipe, or a recipe's TOML file. If the model holds its own copy of
    that built-in recipe, the model's copy is used."""
    model: Text = ""
    """The model's file for the default product. By default it is `models/NAME.json`, where NAME
    is the line's name. The station reads the file again whenever it changes."""
    product: Label | None = None
    """The product of samples whose trigger names none, until `surfgrade changeover` sets
    another."""
    models: dict[Label, Text] = field(default_factory=dict)
    """The model's file for each other product. Example: `{ whole = "models/whole.json" }`."""
    every_min: Minutes | None = None
    """The time between scheduled triggers, in minutes. For this, a rig needs its `turntable`,
    and an instrument needs its `command`."""
    opcua_values: list[_VariableName] = field(default_factory=list)
    """The names of the process values that a PLC writes over OPC UA, as `LINE.Values.NAME`. A name
    has only letters, digits and `_`."""
    mqtt_values: dict[ValueName, _Topic] = field(default_factory=dict)
    """The MQTT topic of each process value, without wildcards. Example:
    `{ outlet_c = "dryer/outlet" }`."""
    values_max_age_s: Annotated[float, Meta(gt=0, le=1e7)] = 600.0
    """A new sample takes a process value from OPC UA or MQTT only if it was sent within this many
    seconds."""
    reference: ReferenceConfig | None = None

    @property
    def kind(self) -> str:
        """The line's key in `LINE_KINDS`."""
        return str(self.__struct_config__.tag)

    @property
    def watched_folder(self) -> Path | None:
        """The folder from which the line takes files, if it has one."""
        return None

    @property
    def mesh_line(self) -> str | None:
        """Another line, to which a mesh belongs if it arrives here without a trigger."""
        return None

    @property
    def can_trigger(self) -> bool:
        """Whether the line takes triggers, as it is configured."""
        return True

    @property
    def can_repeat(self) -> bool:
        """Whether the line can measure one sample again and again, for a repeatability study."""
        return False

    @property
    def files_per_capture(self) -> int:
        """How many files a capture gives one by one. It is 0 if they all come at once."""
        return 0

    def parts(self) -> dict[str, str]:
        """What a screen should call each part of the line, by the source of that part's alarms."""
        return {}

    def exclusive_resources(self) -> Iterator[tuple[str, str]]:
        """The key and value of each setting that no other line may share, such as a port."""
        yield from ()

    def sample_input(self, *, file_count: int = 1) -> SampleInput:
        """The settings to store with a sample that the line takes now."""
        return SurfaceFile()

    def complete(self, name: str, station: "Config", anchor: Anchor) -> None:
        """Fill in defaults and make paths absolute. Raises SettingError if settings conflict."""
        for link, values in (("opcua", self.opcua_values), ("mqtt", self.mqtt_values)):
            if values and not getattr(station, link):
                raise SettingError(f"{link}_values", f"needs the table [{link}]")
        self.model = anchor(self.model or f"models/{name}.json")
        self.models = {product: anchor(path) for product, path in self.models.items()}
        if self.recipe not in BUILT_IN:
            self.recipe = anchor(self.recipe)

    def checks(self, context: Any) -> Iterator[Any]:
        """Yield what `surfgrade check` tries. See `Check` and `CheckContext` in lines/checks.py."""
        yield from ()

    def build(self, context: Any) -> Any:
        """Make the running line. See `Line` and `LineContext` in lines/line.py."""
        raise NotImplementedError


def config_class(kind: str) -> type[LineConfig]:
    """The class of a kind's settings. Its module is imported only now."""
    found: type[LineConfig] = pkgutil.resolve_name(LINE_KINDS[kind])
    return found
