"""The commands on what a station has stored. They work whether or not it runs."""

import sys
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from surfgrade.cli.options import check_outputs
from surfgrade.cli.output import Json, complain, emit, say
from surfgrade.cli.station import DEFAULT_CONFIG, ConfigFile, own_config
from surfgrade.protocols.events import Line

if TYPE_CHECKING:
    from surfgrade.daemon.maintenance.integrity import Tally

_TIMES = ["%Y-%m-%d", "%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M:%S%z"]


def backup(
    folder: Annotated[Path, typer.Argument(help="The same one each time: only news is copied.")],
    config: ConfigFile = DEFAULT_CONFIG,
    as_json: Json = False,
) -> None:
    """Copy the station's database, archive, config, models and keys."""
    from surfgrade.daemon.maintenance.backup import back_up

    _conclude(back_up(config, own_config(config), folder), "copied", as_json)


def restore(
    backup: Annotated[Path, typer.Argument(help="The folder that `backup` wrote.")],
    folder: Annotated[Path, typer.Argument(help="The station's new folder.")],
    same_log: Annotated[
        bool,
        typer.Option("--same-log", help="Keep the log id: only if no event came after the backup."),
    ] = False,
    as_json: Json = False,
) -> None:
    """Make a station from a backup. Nothing is overwritten."""
    from surfgrade.daemon.maintenance import backup as backups

    tally = backups.restore(backup, folder, same_log)
    if not same_log:
        complain("the event log has a new id, so subscribers must start again from 0")
    if (folder / "elsewhere").exists():
        complain(f"files from beyond the station's folder are in {folder / 'elsewhere'}")
    _conclude(tally, "copied", as_json)


def verify(
    backup: Annotated[Path | None, typer.Argument(help="A backup, instead of the station.")] = None,
    config: ConfigFile = DEFAULT_CONFIG,
    as_json: Json = False,
) -> None:
    """Check the database, and every archived file against its checksum."""
    from surfgrade.daemon.maintenance import integrity
    from surfgrade.daemon.maintenance.backup import verify_backup

    if backup:
        tally = verify_backup(backup)
    else:
        data = Path(own_config(config).data)
        tally = integrity.verify(data, data / "archive")
    _conclude(tally, "checked", as_json)


def export(
    out: Annotated[
        Path | None, typer.Option(help=".csv, .tsv or .xlsx. [default: CSV on standard output]")
    ] = None,
    line: Annotated[Line | None, typer.Option(help="Only this line.")] = None,
    lot: Annotated[str | None, typer.Option(help="Only this lot.")] = None,
    product: Annotated[str | None, typer.Option(help="Only this product.")] = None,
    since: Annotated[
        datetime | None, typer.Option(formats=_TIMES, metavar="TIME", help="From then; local time.")
    ] = None,
    until: Annotated[
        datetime | None, typer.Option(formats=_TIMES, metavar="TIME", help="Before then.")
    ] = None,
    decimal_comma: Annotated[
        bool, typer.Option("--decimal-comma", help="And semicolons between the cells.")
    ] = False,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Write a table with a row for each sample: its latest result and its features."""
    from surfgrade.daemon.maintenance.export import Selection, csv_lines, write_export

    data = Path(own_config(config).data)
    check_outputs([config, data / "station.sqlite"], out)
    selection = Selection(line, lot, product, since, until)
    if out:
        write_export(out, data, selection, decimal_comma)
    else:
        sys.stdout.buffer.writelines(map(str.encode, csv_lines(data, selection, decimal_comma)))


def audit(config: ConfigFile = DEFAULT_CONFIG, as_json: Json = False) -> None:
    """List the commands that the station was sent, and by whom."""
    from surfgrade.daemon.store.command_log import recorded
    from surfgrade.protocols.commands import Refused

    for record in recorded(Path(own_config(config).data)):
        if as_json:
            emit(record)
            continue
        words = msgspec.to_builtins(record.command)
        kind, by = words.pop("type"), words.pop("by", None)
        who = f"{record.key or 'no key'} at {record.address}" + (f", for {by}" if by else "")
        answer = (
            f"refused: {record.answer.reason}" if isinstance(record.answer, Refused) else "done"
        )
        what = " ".join(f"{name}={value}" for name, value in words.items())
        say(f"{record.time[:19]}Z  {who}  {kind} {what}  {answer}")


def _conclude(tally: "Tally", verb: str, as_json: bool) -> None:
    for fault in tally.faults:
        complain(fault)
    if as_json:
        emit(tally)
    else:
        say(
            f"{tally.events} events and the files of {tally.samples} samples: {tally.files} files "
            f"{verb}, {tally.bytes / 1e9:.2f} GB, {len(tally.faults) or 'no'} faults"
        )
    raise typer.Exit(bool(tally.faults))


COMMANDS = (backup, restore, verify, export, audit)
