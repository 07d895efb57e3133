"""The commands that say what a station's samples belong to, and what else is known of them."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer
from msgspec import UNSET

from surfgrade import api
from surfgrade.cli.lines import LineName
from surfgrade.cli.options import Acquisition
from surfgrade.cli.output import Json, aligned, complain, emit, say
from surfgrade.cli.station import DEFAULT_CONFIG, ConfigFile, own_config, user_name
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade.daemon.client import client as clients
    from surfgrade.daemon.store import chain_check
else:
    chain_check = lazy_module("surfgrade.daemon.store.chain_check")
    clients = lazy_module("surfgrade.daemon.client.client")


def changeover(
    line: LineName,
    lot: Annotated[str | None, typer.Option(help="The new lot. [default: no lot]")] = None,
    product: Annotated[
        str | None,
        typer.Option(help='The new product; "" for that in station.toml. [default: no change]'),
    ] = None,
    config: ConfigFile = DEFAULT_CONFIG,
    as_json: Json = False,
) -> None:
    """Set the lot and product of a line's next samples."""
    with clients.Client(config, by=user_name()) as client:
        client.changeover(line, lot or None, UNSET if product is None else product or None)
        now = client.status().lines[line]
    if as_json:
        emit({"line": line, "lot": now.lot, "product": now.product})
    else:
        say(f"{line}: the product is now {now.product or 'none'}, and the lot {now.lot or 'none'}")


def correct(
    sample_id: Annotated[str, typer.Argument(help="The sample's present id.")],
    reason: Annotated[str, typer.Option(help="Why it is corrected, for the record.")],
    new_id: Annotated[str | None, typer.Option(help="The right id.")] = None,
    lot: Annotated[str | None, typer.Option(help='The right lot; "" for none.')] = None,
    product: Annotated[
        str | None, typer.Option(help="The right product. The sample is then graded again.")
    ] = None,
    acquisition: Acquisition = None,
    config: ConfigFile = DEFAULT_CONFIG,
    as_json: Json = False,
) -> None:
    """Correct a sample's id, lot or product. The earlier names stay in the log."""
    with clients.Client(config, by=user_name()) as client:
        client.correct(
            sample_id,
            reason=reason,
            new_sample_id=new_id,
            lot=UNSET if lot is None else lot or None,
            product=product,
            acquisition=acquisition,
        )
    if as_json:
        emit({"sample_id": new_id or sample_id, "corrected": True})
    else:
        say(f"{new_id or sample_id} is corrected: see `surfgrade watch`")


def import_table(
    table: Annotated[
        Path,
        typer.Argument(help="CSV or .xlsx, with a column sample_id or lot.", readable=False),
    ],
    column: Annotated[
        list[str] | None,
        typer.Option(help="Take only this column's values. [default: all columns of numbers]"),
    ] = None,
    skip_unknown: Annotated[
        bool,
        typer.Option("--skip-unknown", help="Leave out samples and lots that the station lacks."),
    ] = False,
    config: ConfigFile = DEFAULT_CONFIG,
    as_json: Json = False,
) -> None:
    """Import process values and panel grades, by sample or by lot."""
    noted = api.import_table(
        table, config, columns=column or (), skip_unknown=skip_unknown, by=user_name()
    )
    for skipped in noted.skipped:
        complain(f"{table}: left out {skipped}")
    if as_json:
        emit({"samples": noted.samples, "skipped": noted.skipped})
    else:
        say(f"imported {table} for {noted.samples} samples")


def lot(
    name: Annotated[str, typer.Argument(help="The lot's name.")],
    config: ConfigFile = DEFAULT_CONFIG,
    as_json: Json = False,
) -> None:
    """Show a lot's verdict, its limits, its changes, and how it compares with good lots."""
    report = api.lot(name, config)
    head = chain_check.stored_head(Path(own_config(config).data))  # last, so that it covers all
    if as_json:
        emit(msgspec.to_builtins(report) | {"head": head and str(head)})
        return
    verdict = {True: "PASS", False: "FAIL", None: "no verdict"}[report.passed]
    rows = [("lot", report.lot), ("verdict", f"{verdict}: {report.why}")]
    rows += [("fails", each) for each in report.fails]
    rows += [("caution", each) for each in report.cautions]
    for part in report.parts:
        rows.append(("product", f"{part.product or 'none'}, on line {part.line}"))
        rows += [("  limits", used.describe()) for used in part.limits_used]
        rows += [("  compared", sentence) for sentence in part.comparisons]
    for each in report.amendments:
        what = each.correction or f"was {each.original} at first, and became {each.outcome}"
        who = f"{each.time[:19]}Z by {each.by or 'nobody named'}"
        rows.append(("changed", f"{each.sample_id} {what}; {who}: {each.reason or 'no reason'}"))
    if head:
        rows.append(("records", str(head)))
    say(aligned(rows))


def repeatability(
    line: LineName,
    count: Annotated[
        int, typer.Option(min=5, max=50, help="How often the heap is photographed.")
    ] = 10,
    product: Annotated[
        str | None, typer.Option(help="Whose recipe and limits apply. [default: the current one]")
    ] = None,
    feature: Annotated[
        list[str] | None,
        typer.Option(help="A feature to show. [default: those with limits, or else all]"),
    ] = None,
    config: ConfigFile = DEFAULT_CONFIG,
    as_json: Json = False,
) -> None:
    """Have a rig photograph one heap again and again, and show how much each feature scatters."""
    study = api.repeatability(
        config,
        line,
        count=count,
        product=product,
        features=feature or (),
        by=user_name(),
        progress=True,
    )
    for fault in study.left_out:
        complain(f"left out {fault}")
    if as_json:
        emit(study)
        return
    rows: list[Sequence[object]] = [("feature", "mean", "SD", "least", "most", "limit")]
    for each in study.features:
        rows.append((each.feature, each.mean, each.sd, each.least, each.most, each.limit))
    say(f"{study.name}: {study.measurements} measurements of one heap\n{aligned(rows)}")
    type1 = f'surfgrade type1 {config} --artefact "{study.name}"'
    say(f"For a printable report: {type1} --value FEATURE --report FILE")


COMMANDS = (changeover, correct, import_table, lot, repeatability)
