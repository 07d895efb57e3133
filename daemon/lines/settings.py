"""The few settings of a line that a command can change. The record of commands keeps them.

A value in station.toml always goes first, so that the file never says something that is not true.
"""

from contextlib import suppress
from pathlib import Path

import msgspec
import structlog

from surfgrade.analysis.errors import InputError
from surfgrade.daemon.config.lines import LineConfig
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.lines.triggers import Schedule
from surfgrade.daemon.store.command_log import line_settings, read_line_settings
from surfgrade.daemon.store.database import Database
from surfgrade.protocols.commands import LineSetting, Noted, Refused, SetSchedule

log = structlog.get_logger()


class LineSettings:
    """Any thread may call `of`. The main loop calls `change`, in the command's transaction."""

    def __init__(self, config: Config, database: Database, schedule: Schedule) -> None:
        self._config = config
        self._database = database
        self._schedule = schedule
        self._lines = dict(config.lines)
        for setting in line_settings(database):
            try:
                self._put_in_force(setting, _changed(self._config, self._lines, setting))
            except InputError as error:
                log.warning("stored setting is not used", line=setting.line, reason=str(error))

    def of(self, line: str) -> LineConfig:
        """The line's settings as they are now."""
        return self._lines[line]

    def change(self, setting: LineSetting) -> Noted | Refused:
        """Check the new value as one in station.toml is checked, and use it from now on."""
        try:
            changed = _changed(self._config, self._lines, setting)
        except InputError as error:
            return Refused(str(error))
        self._database.after_commit(lambda: self._put_in_force(setting, changed))
        return Noted(0)

    def _put_in_force(self, setting: LineSetting, changed: LineConfig) -> None:
        self._lines[setting.line] = changed
        if isinstance(setting, SetSchedule):
            self._schedule.set_period(setting.line, changed.every_min)


def lines_in_force(config: Config) -> dict[str, LineConfig]:
    """The lines as the station uses them, for another process. The station need not run."""
    lines = dict(config.lines)
    for setting in read_line_settings(Path(config.data)):
        with suppress(InputError):  # the station does not use this setting either
            lines[setting.line] = _changed(config, lines, setting)
    return lines


def _changed(config: Config, lines: dict[str, LineConfig], setting: LineSetting) -> LineConfig:
    name = setting.line
    if problem := config.unknown_line(name):
        raise InputError(problem)
    key = "every_min" if isinstance(setting, SetSchedule) else "mat_bars_mm"
    line = lines[name]
    if not line.can_trigger or not hasattr(line, key):
        raise InputError(f"the line {name} has no use for {key}")
    if getattr(config.lines[name], key) is not None:
        raise InputError(f"station.toml sets lines.{name}.{key}: change or remove it there")
    document = msgspec.to_builtins(line) | {key: getattr(setting, key)}
    try:
        changed = msgspec.convert(document, type(line))
    except msgspec.ValidationError as error:
        raise InputError(str(error).replace(" - at `$.", " for `")) from error
    changed.sample_input()  # this refuses bars for a mat that has none
    return changed
