"""The settings of a line whose instrument exports each measurement into an inbox."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from surfgrade.daemon.config.station import Config
from surfgrade.daemon.config.values import Anchor, Command, Text, Timeout
from surfgrade.daemon.lines.checks import Check, CheckContext
from surfgrade.daemon.lines.inbox.config import InboxLineConfig
from surfgrade.daemon.lines.instrument.checks import check_script
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade.daemon.lines.instrument import line as instrument_line
    from surfgrade.daemon.lines.line import Line, LineContext
else:
    instrument_line = lazy_module("surfgrade.daemon.lines.instrument.line")


class InstrumentConfig(InboxLineConfig, kw_only=True, tag="instrument"):
    """An inbox line that also takes triggers, and can start its instrument with a script."""

    command: Command | None = None
    """The program that starts a measurement, and its arguments, as a list. Without it, a trigger
    waits for the operator's next export."""
    folder: Text = "."
    """The working folder of `command`."""
    timeout_s: Timeout = 600.0
    """The longest time, in seconds, for the command and its export together."""

    def __post_init__(self) -> None:
        if self.every_min and not self.command:
            raise ValueError("every_min needs a command that starts the measurement")

    @property
    def can_trigger(self) -> bool:
        return True

    def parts(self) -> dict[str, str]:
        script = {"csi": "Instrument"} if self.command else {}
        return script | super().parts()

    def complete(self, name: str, station: Config, anchor: Anchor) -> None:
        super().complete(name, station, anchor)
        self.folder = anchor(self.folder)

    def checks(self, context: CheckContext) -> Iterator[Check]:
        yield from super().checks(context)
        check = partial(check_script, folder=Path(self.folder), line=context.name)
        if self.command:
            yield Check("csi", partial(check, self.command, key="command"))
        if self.reference and (command := self.reference.command):
            yield Check("reference", partial(check, command, key="reference.command"))

    def build(self, context: "LineContext") -> "Line":
        return instrument_line.InstrumentLine(self, context)
