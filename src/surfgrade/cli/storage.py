"""The commands on what a station has stored. They work whether or not it runs."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from surfgrade.cli.options import OnlyLine, OnlyLot, OnlyProduct, Since, Until, check_outputs
from surfgrade.cli.output import Json, complain, emit, say
from surfgrade.cli.station import DEFAULT_CONFIG, ConfigFile, own_config
from surfgrade.lazy import lazy_module
from surfgrade.protocols.commands import Refused

if TYPE_CHECKING:
    from surfgrade.daemon.maintenance import backup as backups
    from surfgrade.daemon.maintenance import export as exports
    from surfgrade.daemon.maintenance import heads, integrity
    from surfgrade.daemon.maintenance import restore as restores
    from surfgrade.daemon.store import command_log
else:
    backups = lazy_module("surfgrade.daemon.maintenance.backup")
    command_log = lazy_module("surfgrade.daemon.store.command_log")
    exports = lazy_module("surfgrade.daemon.maintenance.export")
    heads = lazy_module("surfgrade.daemon.maintenance.heads")
    integrity = lazy_module("surfgrade.daemon.maintenance.integrity")
    restores = lazy_module("surfgrade.daemon.maintenance.restore")


def backup(
    folder: Annotated[
        Path,
        typer.Argument(
            help="The backup's folder. Give the same one each time, so that only new files are "
            "copied."
        ),
    ],
    config: ConfigFile = DEFAULT_CONFIG,
    as_json: Json = False,
) -> None:
    """Copy the station's database, archive, config, models and keys."""
    _conclude(backups.back_up(config, folder), "copied", as_json)


def restore(
    backup: Annotated[Path, typer.Argument(help="The folder that `backup` wrote.")],
    folder: Annotated[Path, typer.Argument(help="The station's new folder.")],
    same_log: Annotated[
        bool,
        typer.Option(
            "--same-log",
            help="Keep the log id. Use this only if the station had no event after the backup.",
        ),
    ] = False,
    keep_access: Annotated[
        bool,
        typer.Option(
            "--keep-access",
            help="Keep keys and logins valid. Use this only if none was withdrawn after the "
            "backup.",
        ),
    ] = False,
    as_json: Json = False,
) -> None:
    """Make a station from a backup. Nothing is overwritten."""
    options = restores.RestoreOptions(same_log=same_log, keep_access=keep_access)
    restored = restores.restore(backup, folder, options)
    for note in restored.notes:
        complain(note)
    _conclude(restored.tally, "copied", as_json)


def verify(
    backup: Annotated[
        Path | None, typer.Argument(help="A backup's folder, to check instead of the station.")
    ] = None,
    head: Annotated[
        list[str] | None,
        typer.Option(
            help="A head that was kept elsewhere, which the records must still lead to: as a "
            "report prints it, or a backup, or a JSON file of heartbeats or of `status`. "
            "It can be given several times."
        ),
    ] = None,
    config: ConfigFile = DEFAULT_CONFIG,
    as_json: Json = False,
) -> None:
    """Check that no stored record was altered, and every archived file against its checksum."""
    kept = [each for given in head or [] for each in heads.kept_heads(given)]
    if backup:
        tally = backups.verify_backup(backup, kept)
    else:
        tally = integrity.verify(Path(own_config(config).data), kept)
    _conclude(tally, "checked", as_json)


def export(
    out: Annotated[
        Path | None,
        typer.Option(
            help="The file to write. Its ending is .csv, .tsv or .xlsx. [default: CSV on standard "
            "output]"
        ),
    ] = None,
    line: OnlyLine = None,
    lot: OnlyLot = None,
    product: OnlyProduct = None,
    since: Since = None,
    until: Until = None,
    decimal_comma: Annotated[
        bool,
        typer.Option("--decimal-comma", help="Write 1,5 for 1.5, with semicolons between cells."),
    ] = False,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Write a table with a row for each sample: its latest result and its features."""
    data = Path(own_config(config).data)
    check_outputs([config, data / "station.sqlite"], out)
    selection = exports.Selection(line=line, lot=lot, product=product, since=since, until=until)
    if out:
        exports.write_export(out, data, selection, decimal_comma)
    else:
        sys.stdout.buffer.writelines(exports.csv_blocks(data, selection, decimal_comma))


def audit(config: ConfigFile = DEFAULT_CONFIG, as_json: Json = False) -> None:
    """List the commands that the station was sent, and by whom."""
    for record in command_log.recorded(Path(own_config(config).data)):
        if as_json:
            emit(record)
            continue
        words = msgspec.to_builtins(record.command)
        kind = words.pop("type")
        by = words.pop("by", None)
        who = f"{record.key or 'no key'} at {record.address}" + (f", for {by}" if by else "")
        answer = (
            f"refused: {record.answer.reason}" if isinstance(record.answer, Refused) else "done"
        )
        what = " ".join(f"{name}={value}" for name, value in words.items())
        say(f"{record.time[:19]}Z  {who}  {kind} {what}  {answer}")


def _conclude(tally: "integrity.Tally", verb: str, as_json: bool) -> None:
    for fault in tally.faults:
        complain(fault)
    if as_json:
        emit(tally)
    else:
        for note in tally.log_notes:
            say(note)
        if tally.head:
            say(f"head {tally.head}")
        say(
            f"{tally.events} events and the files of {tally.samples} samples: {tally.files} files "
            f"{verb}, {tally.bytes / 1e9:.2f} GB, {len(tally.faults) or 'no'} faults"
        )
    raise typer.Exit(1 if tally.faults else 0)


COMMANDS = (backup, restore, verify, export, audit)
