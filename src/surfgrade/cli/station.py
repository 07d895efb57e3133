"""The commands that set up, run and talk to a station."""

import getpass
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from surfgrade.analysis.documents import load_json, save_json
from surfgrade.cli.options import named_numbers
from surfgrade.cli.output import Json, aligned, complain, emit, say, show_event
from surfgrade.daemon.process.link import NoAnswer
from surfgrade.lazy import lazy_module
from surfgrade.protocols.commands import Status
from surfgrade.protocols.endpoints import DEFAULT_PORT
from surfgrade.protocols.events import Event, FailedEvent, Line, distinct_alarms

if TYPE_CHECKING:
    from surfgrade import check as checks
    from surfgrade import demo as demonstration
    from surfgrade import precompile as compiling
    from surfgrade import station
    from surfgrade.daemon.client import client as clients
    from surfgrade.daemon.client import following
    from surfgrade.daemon.config import station as configs
    from surfgrade.daemon.jobs import worker as workers
    from surfgrade.daemon.process import logs
else:
    compiling = lazy_module("surfgrade.precompile")
    checks = lazy_module("surfgrade.check")
    demonstration = lazy_module("surfgrade.demo")
    station = lazy_module("surfgrade.station")
    clients = lazy_module("surfgrade.daemon.client.client")
    following = lazy_module("surfgrade.daemon.client.following")
    configs = lazy_module("surfgrade.daemon.config.station")
    workers = lazy_module("surfgrade.daemon.jobs.worker")
    logs = lazy_module("surfgrade.daemon.process.logs")

ConfigFile = Annotated[Path, typer.Option(help="The station's config file.")]
DEFAULT_CONFIG = Path("station.toml")


def demo(
    serve: Annotated[
        bool, typer.Option("--serve", help="Keep the station and its dashboard running afterwards.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Train and run a whole simulated station, and print its grades."""
    _end_on_sigterm()
    demonstration.run_demo(serve, as_json)


def precompile() -> None:
    """Compile the numerical code now, so that no later command or sample waits for it.

    This is needed at most once after an installation or an upgrade. Run it as the user who will
    measure.
    """
    compiling.precompile()


def init(
    folder: Annotated[
        Path, typer.Argument(help="The station's folder. It is created if it does not exist.")
    ],
    simulated: Annotated[
        bool,
        typer.Option("--simulated", help="Use simulated devices, so that no hardware is needed."),
    ] = False,
    port: Annotated[
        int, typer.Option(min=1024, max=65526, help="The first of the station's ten ports.")
    ] = DEFAULT_PORT,
    as_json: Json = False,
) -> None:
    """Create a station's folder, with a commented station.toml, inbox/ and models/."""
    path = station.init_station(folder, simulated, port)
    if as_json:
        emit({"config": str(path), "inbox": str(folder / "inbox"), "port": port})
    else:
        say(f"wrote {path}; start the station with: surfgrade run --config {path}")


def run(config: ConfigFile = DEFAULT_CONFIG, as_json: Json = False) -> None:
    """Run the station with its workers and its dashboard, until Ctrl-C or SIGTERM."""
    logs.start_logging(as_json)
    station.run_station(own_config(config), as_json)


def worker(config: ConfigFile = DEFAULT_CONFIG, as_json: Json = False) -> None:
    """Run one more worker for a station, on this machine or another."""
    logs.start_logging(as_json)
    _end_on_sigterm()
    workers.Worker(configs.load_config(config)).run()


def check(
    turn: Annotated[
        bool, typer.Option("--turn", help="Also turn the turntable by one step.")
    ] = False,
    as_worker: Annotated[
        bool, typer.Option("--worker", help="Check only what a worker on this machine needs.")
    ] = False,
    config: ConfigFile = DEFAULT_CONFIG,
    as_json: Json = False,
) -> None:
    """Test the ports, folders, models and devices, and say how to fix what fails.

    It takes one photo, turns the turntable only with --turn, and does not run an instrument's
    script. If the station is running, it asks the station about the turntable and the camera
    instead. With a key file, it checks what a worker needs. It exits with 1 if anything
    fails.
    """
    loaded = configs.load_config(config)
    is_worker = as_worker or loaded.remote is not None
    findings = checks.check_worker(loaded) if is_worker else checks.check_station(loaded, turn)
    status = 0
    for finding in findings:
        if not finding.ok:
            status = 1
        if as_json:
            emit(finding)
        else:
            outcome = "ok" if finding.ok else "FAILED"
            say(f"{outcome:<7} {finding.line or 'station':<10} {finding.part:<15} {finding.detail}")
    raise typer.Exit(status)


def trigger(
    line: Annotated[Line, typer.Option(help="The name of the line that takes the sample.")],
    sample_id: Annotated[str | None, typer.Option(help="Your name for the sample.")] = None,
    lot: Annotated[str | None, typer.Option(help="The lot that the sample belongs to.")] = None,
    product: Annotated[
        str | None,
        typer.Option(
            help="The sample's product, which selects the recipe, model and limits. By default "
            "it is the line's current product."
        ),
    ] = None,
    reference: Annotated[
        bool,
        typer.Option(
            "--reference",
            help="Measure the reference artefact, to check for drift. Put the artefact in place "
            "first.",
        ),
    ] = False,
    dose_g: Annotated[
        float | None, typer.Option(help="The heap's mass in grams, for its density.")
    ] = None,
    value: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=NUMBER", help="A process value. Give the option once for each."),
    ] = None,
    key: Annotated[
        str | None,
        typer.Option(help="A trigger that is repeated with the same key starts no new sample."),
    ] = None,
    wait: Annotated[
        bool,
        typer.Option(
            "--wait",
            help="Wait for the sample's result, and print it. Exit with 1 if it is a `failed` "
            "event.",
        ),
    ] = False,
    timeout_s: Annotated[
        float | None, typer.Option(help="Stop waiting after this many seconds.")
    ] = None,
    config: ConfigFile = DEFAULT_CONFIG,
    as_json: Json = False,
) -> None:
    """Ask a line of the running station to take one sample."""
    with clients.Client(config, by=user_name()) as client:
        values = named_numbers("--value", value)
        ticket = client.trigger(
            line, sample_id, lot, product, reference, dose_g=dose_g, values=values, key=key
        )
        if wait:
            event = ticket.wait(timeout_s)
            show_event(event, as_json)
            raise typer.Exit(1 if isinstance(event, FailedEvent) else 0)
    if as_json:
        emit({"sample_id": ticket.sample_id, "acquisition": ticket.acquisition})
    else:
        say(f"accepted as {ticket.sample_id}")


def status(
    check: Annotated[
        bool,
        typer.Option(
            "--check",
            help="Exit with 2 if an alarm is active. This is meant for monitoring programs.",
        ),
    ] = False,
    config: ConfigFile = DEFAULT_CONFIG,
    as_json: Json = False,
) -> None:
    """Show the station's lines, workers, waiting samples, disk and alarms.

    It exits with 0 if the station answers, and with 1 if it does not.
    """
    with clients.Client(config, timeout_s=3) as client:
        health = client.status()
    if as_json:
        emit(health)
    else:
        say(aligned(_status_rows(health)))
    if check and health.alarms:
        raise typer.Exit(2)


def _status_rows(health: Status) -> list[tuple[str, str]]:
    days = health.disk_days_left
    forecast = "" if days is None else f", enough for {days:.0f} days at the present rate"
    rows = [
        ("station", f"{health.station}, surfgrade {health.version}, up {health.uptime_s:.0f} s"),
        ("events", f"{health.last_seq} in log {health.log_id}"),
        ("work", f"{health.pending} samples pending, {health.workers} workers"),
        *(("", f"{sample_id} with {doing}") for sample_id, doing in health.jobs.items()),
        ("disk", f"{health.disk_free_bytes / 1e9:.1f} GB free{forecast}"),
    ]
    if health.head:
        rows.append(("head", str(health.head)))
    if health.dashboard:
        rows.append(("screen", health.dashboard))
    for name, line in health.lines.items():
        model = f"model {line.model[:12]}" if line.model else "no model"
        held = ", on hold" if line.hold else ""
        rows.append((name, f"{line.activity}{held}, {model}"))
        if line.product or line.lot:
            version = f", version {line.product_version}" if line.product_version else ""
            rows.append(
                ("", f"product {line.product or 'none'}{version}; lot {line.lot or 'none'}")
            )
        rows += [("", note) for note in line.notes]
    for alarm in distinct_alarms(health.alarms):
        place = "station" if alarm.whole_station else alarm.line
        rows.append(("FAULT", f"{place}, {alarm.source}, since {alarm.since[:19]}Z"))
        texts = (alarm.problem, alarm.advice, alarm.clears, alarm.detail and f"({alarm.detail})")
        rows += [("", text) for text in texts if text]
    return rows


def watch(
    since: Annotated[
        int, typer.Option(min=0, help="Start after the event with this sequence number.")
    ] = 0,
    follow: Annotated[
        bool, typer.Option(help="After the stored events, keep printing new ones.")
    ] = True,
    cursor: Annotated[
        Path | None,
        typer.Option(
            help="Record in this file which events were printed, and continue from there the next "
            "time."
        ),
    ] = None,
    config: Annotated[
        list[Path] | None,
        typer.Option(
            help="A station's config file or key file. Repeat the option for each station. "
            "[default: station.toml]"
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """Print the events of one station or several, each once and in order."""
    stations = {str(path.resolve()): path for path in config or [DEFAULT_CONFIG]}
    places: dict[str, clients.Cursor] = {}
    is_one = len(stations) == 1
    first = next(iter(stations))
    if cursor and cursor.exists():
        places = (
            {first: load_json(cursor, clients.Cursor)}
            if is_one
            else load_json(cursor, dict[str, clients.Cursor])
        )
    _end_on_sigterm()
    for name, event in _events(stations, dict.fromkeys(stations, since) | places, follow):
        with _undisturbed() if cursor else nullcontext():
            show_event(event, as_json, with_station=not is_one)
            if cursor:
                places[name] = clients.Cursor(event.log_id, event.seq)
                save_json(cursor, places[first] if is_one else places)


def _events(
    stations: dict[str, Path], since: "dict[str, int | clients.Cursor]", is_following: bool
) -> Iterator[tuple[str, Event]]:
    for name, path in stations.items():
        with clients.Client(path, timeout_s=2 if is_following else 5) as client:
            if not is_following:
                yield from ((name, event) for event in client.events(since[name], follow=False))
                continue
            try:
                client.status()
            except NoAnswer as error:
                complain(f"{error} Waiting for it.")
    if is_following:
        yield from following.follow(stations, since)


@contextmanager
def _undisturbed() -> Iterator[None]:
    """Put off Ctrl-C and SIGTERM, so that an event is never printed without being noted."""
    with station.stop_signal() as stop:
        yield
    if stop.is_set():
        raise typer.Exit


def own_config(path: Path) -> "configs.Config":
    """Load the config of a station on this machine. A key file is refused."""
    return configs.load_own_config(path)


def user_name() -> str:
    """The name of whoever runs the command, for the station's record of commands."""
    with suppress(KeyError, OSError):  # a user id without a name, as in a container
        return os.environ.get("SUDO_USER") or getpass.getuser()
    return "command line"


def _end_on_sigterm() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))


COMMANDS = (demo, precompile, init, run, worker, check, trigger, status, watch)
