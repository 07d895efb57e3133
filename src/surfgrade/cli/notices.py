"""`surfgrade notices`: who is told of alarms, FAILs and signals."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from surfgrade.cli.output import Json, aligned, complain, emit, say
from surfgrade.cli.station import DEFAULT_CONFIG, ConfigFile, user_name
from surfgrade.daemon.config.destinations import (
    DEFAULT_EVERY_MIN,
    DEFAULT_SHIFTS,
    DEFAULT_TOPICS,
    Destination,
)
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    from surfgrade.api import notices as notices_api
    from surfgrade.daemon.client import client as clients
else:
    clients = lazy_module("surfgrade.daemon.client.client")
    notices_api = lazy_module("surfgrade.api.notices")

Name = Annotated[str, typer.Argument(help="Your name for the destination, such as night-shift.")]
notices = typer.Typer(
    help="Tell people of alarms and FAILs, by e-mail, Teams, Slack or a webhook.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@notices.command(context_settings={"allow_extra_args": True})
def add(
    context: typer.Context,
    name: Name,
    topics: Annotated[
        str,
        typer.Option(
            help="What it is sent, with commas between: alarms, fails, signals (of control "
            "charts), summaries (of shifts), pings (for an outside monitor)."
        ),
    ] = ",".join(DEFAULT_TOPICS),
    line: Annotated[
        list[str] | None,
        typer.Option(help="Only about this line, and the whole station. It can be repeated."),
    ] = None,
    shifts: Annotated[
        str, typer.Option(help="The local times at which shifts end, with commas between.")
    ] = ",".join(DEFAULT_SHIFTS),
    every_min: Annotated[
        float,
        typer.Option(
            help="Minutes between pings, and between messages once five were sent in quick "
            "succession. Notices that must wait are sent together."
        ),
    ] = DEFAULT_EVERY_MIN,
    config: ConfigFile = DEFAULT_CONFIG,
    as_json: Json = False,
) -> None:
    """Add a destination, or replace the one with that name. The station needs no restart.

    Its address is asked for, or read from standard input, since it often holds a secret. Give
    the https:// address of a webhook, or an Apprise URL such as
    mailtos://USER:PASSWORD@mail.example.com?to=qc@example.com.
    """
    if context.args:
        complain(
            "other users can see a command's arguments, so the address is not one of them: "
            "give only the name, and then type the address or send it to standard input"
        )
        raise typer.Exit(1)
    known = notices_api.Notices(config)
    if sys.stdin.isatty():
        url = typer.prompt("Address", hide_input=True, err=True)
    else:
        url = sys.stdin.readline()
    added = known.add(
        name,
        url,
        topics=_items(topics),
        lines=line or [],
        shifts=_items(shifts),
        every_min=every_min,
    )
    if as_json:
        emit(added)
    else:
        say(f"{added.name}: {_described(added)}. Try it with `surfgrade notices test`.")


@notices.command("list")
def list_destinations(config: ConfigFile = DEFAULT_CONFIG, as_json: Json = False) -> None:
    """List the destinations. Their addresses are not shown."""
    destinations = notices_api.Notices(config).destinations()
    if not as_json:
        say(aligned([(each.name, _described(each)) for each in destinations]) or "no destinations")
        return
    for destination in destinations:
        emit(destination)


@notices.command()
def remove(name: Name, config: ConfigFile = DEFAULT_CONFIG, as_json: Json = False) -> None:
    """Remove a destination, with the notices that wait for it."""
    notices_api.Notices(config).remove(name)
    if as_json:
        emit({"name": name.lower(), "removed": True})
    else:
        say(f"{name} is removed")


@notices.command("test")
def send_test(
    name: Annotated[str | None, typer.Argument(help="Only this destination.")] = None,
    by_station: Annotated[
        bool,
        typer.Option(
            "--by-station",
            help="Have the running station send it. If that fails, the station raises an alarm.",
        ),
    ] = False,
    config: ConfigFile = DEFAULT_CONFIG,
    as_json: Json = False,
) -> None:
    """Send a test to each destination. Exits with 1 if one does not accept it."""
    if by_station:
        with clients.Client(config, by=user_name()) as client:
            count = client.test_notices(name)
        if as_json:
            emit({"destinations": count})
        else:
            say(f"the station is sending the test; destinations: {count}")
        return
    faults = notices_api.Notices(config).test(name)
    for tested, fault in faults.items():
        if as_json:
            emit({"name": tested, "sent": not fault, "fault": fault})
        else:
            say(f"{tested}: {fault or 'the test was sent'}")
    raise typer.Exit(1 if any(faults.values()) else 0)


def _items(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _described(destination: Destination) -> str:
    words = {
        "summaries": f"summaries at {' and '.join(destination.shifts)}",
        "pings": f"a ping every {destination.every_min:g} min",
    }
    topics = ", ".join(words.get(topic, topic) for topic in destination.topics)
    lines = f"; only line {', '.join(destination.lines)}" if destination.lines else ""
    return f"{destination.service}; {topics}{lines}"
