"""The commands on samples that a station has finished."""

from typing import TYPE_CHECKING, Annotated

import typer

from surfgrade import api
from surfgrade.cli.options import Acquisition, Scheduler
from surfgrade.cli.output import Json, emit, say
from surfgrade.cli.station import DEFAULT_CONFIG, ConfigFile, user_name
from surfgrade.lazy import lazy_module
from surfgrade.protocols.events import Line

if TYPE_CHECKING:
    from surfgrade.daemon.client import client as clients
    from surfgrade.daemon.process import logs
else:
    clients = lazy_module("surfgrade.daemon.client.client")
    logs = lazy_module("surfgrade.daemon.process.logs")


def label(
    sample_id: Annotated[str, typer.Argument(help="The sample's id, as its event gives it.")],
    grade: Annotated[
        str,
        typer.Argument(
            help='The grade that the panel gave. An empty grade ("") withdraws the label.'
        ),
    ],
    specimen: Annotated[
        str | None,
        typer.Option(
            help="The specimen that was measured. Give repeated measurements the same specimen."
        ),
    ] = None,
    acquisition: Acquisition = None,
    config: ConfigFile = DEFAULT_CONFIG,
    as_json: Json = False,
) -> None:
    """Enter the panel's grade for a sample, for `train station.toml`."""
    with clients.Client(config, by=user_name()) as client:
        client.label(sample_id, grade.strip() or None, specimen, acquisition)
    if as_json:
        emit({"sample_id": sample_id, "grade": grade.strip() or None})
    else:
        say(f"{sample_id}: " + (f"labelled {grade}" if grade.strip() else "label withdrawn"))


def regrade(
    line: Annotated[Line, typer.Option(help="The name of the line.")],
    sample_id: Annotated[
        str | None, typer.Option(help="Select only the samples with this id.")
    ] = None,
    lot: Annotated[str | None, typer.Option(help="Select only the samples of this lot.")] = None,
    product: Annotated[
        str | None, typer.Option(help="Select only the samples of this product.")
    ] = None,
    reason: Annotated[
        str | None, typer.Option(help="Why you regrade. Without it, no pass or fail is changed.")
    ] = None,
    config: ConfigFile = DEFAULT_CONFIG,
    scheduler: Scheduler = None,
    as_json: Json = False,
) -> None:
    """Grade archived samples with the current models and limits. Earlier grades stay in the log."""
    logs.start_logging(as_json)
    which = {"sample_id": sample_id, "lot": lot, "product": product, "reason": reason}
    count = api.regrade(config, line, **which, by=user_name(), scheduler=scheduler, progress=True)
    if as_json:
        emit({"samples": count})
    elif scheduler:
        say(f"{count} samples regraded: see `surfgrade watch`")
    else:
        say(f"{count} samples queued; each ends in a regrade event: see `surfgrade watch`")


def retry(
    line: Annotated[Line | None, typer.Option(help="Select only the samples of this line.")] = None,
    sample_id: Annotated[
        str | None, typer.Option(help="Select only the samples with this id.")
    ] = None,
    lot: Annotated[str | None, typer.Option(help="Select only the samples of this lot.")] = None,
    config: ConfigFile = DEFAULT_CONFIG,
    as_json: Json = False,
) -> None:
    """Measure samples again that failed because of the station, as when a worker crashed."""
    with clients.Client(config, timeout_s=60, by=user_name()) as client:
        count = client.retry(line, sample_id, lot)
    if as_json:
        emit({"samples": count})
    else:
        say(f"{count} samples queued; each ends in a regrade event: see `surfgrade watch`")
