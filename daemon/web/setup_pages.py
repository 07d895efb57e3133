"""The page Set-up: a line's checks, a test photo, the mat and a first sample."""

import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, nullcontext
from pathlib import Path

import msgspec
from litestar import Router, get, post
from litestar.di import NamedDependency
from litestar.params import JSONBody

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.photos.trial_findings import Finding, TrialPhoto
from surfgrade.daemon.config.lines import LineConfig
from surfgrade.daemon.lines import trial_photos
from surfgrade.daemon.lines.checks import Check, CheckContext
from surfgrade.daemon.lines.rig.config import RigConfig
from surfgrade.daemon.web import photo_judge
from surfgrade.daemon.web.dashboard import DashboardRequest
from surfgrade.daemon.web.line_actions import LineName
from surfgrade.daemon.web.parameters import Query, query_of
from surfgrade.daemon.web.problems import Problem
from surfgrade.daemon.web.product_actions import FOR_ENGINEERS, engineer_client
from surfgrade.daemon.web.product_pages import OptionalName, line_statuses
from surfgrade.daemon.web.rendering import Page, render
from surfgrade.daemon.web.wording import ALARM_SOURCES, capitalised
from surfgrade.drivers.devices import DeviceError
from surfgrade.processes import ChildEnded, DeadlinePassed, ModuleChild
from surfgrade.protocols.commands import TakeTrialPhoto
from surfgrade.protocols.events import Alarm

_JUDGING_S = 60.0
_LOOK_EVERY_S = 0.05
_ANY_ADVICE = "See the alarm on the live view."
_one_photo_at_a_time = threading.Lock()


class SetupQuery(Query, frozen=True, kw_only=True):
    """Names a line. By default it is the first."""

    line: OptionalName = None


@get("/setup", dependencies=query_of(SetupQuery), sync_to_thread=True)
def setup(request: DashboardRequest, asked: NamedDependency[SetupQuery]) -> Page:
    """One line's set-up."""
    line, settings = _line(request, asked.line)
    return render(
        request,
        "setup.html",
        may_configure=request.may_configure(),
        line=line,
        status=line_statuses(request).get(line),
        has_camera="camera" in settings.parts(),
    )


@get("/parts/checks", dependencies=query_of(SetupQuery), sync_to_thread=True)
def check_parts(request: DashboardRequest, asked: NamedDependency[SetupQuery]) -> Page:
    """A line's checks, for engineer.js. They come apart from the page, as an inbox may be slow."""
    line, settings = _line(request, asked.line)
    live = request.dashboard.monitor.now()
    if not live.status:
        raise Problem(503, f"nothing can be checked: {live.lost}")
    alarms = [alarm for alarm in live.status.alarms if alarm.line == line]
    data = Path(request.dashboard.config.data)
    checks = [*_findings(line, settings, data, alarms), _workers(live.status.workers)]
    notes = live.status.lines[line].notes
    return render(request, "setup_checks.html", photo=None, checks=checks, notes=notes)


@post("/parts/trial-photo", **FOR_ENGINEERS)
def trial_photo(request: DashboardRequest, data: JSONBody[LineName]) -> Page:
    """Has a test photo taken, and answers with what it shows."""
    line, settings = _line(request, data.line)
    if not isinstance(settings, RigConfig):
        raise Problem(409, f"the line {line} has no camera")
    if not _one_photo_at_a_time.acquire(blocking=False):
        raise Problem(409, "another test photo is being taken: try again in a moment")
    try:
        photo = _taken_and_judged(request, line, settings)
    except DeviceError as error:
        raise Problem(409, str(error)) from error
    except (OSError, ChildEnded, DeadlinePassed) as error:
        raise Problem(503, "the test photo could not be read: take another") from error
    finally:
        _one_photo_at_a_time.release()
    return render(request, "setup_checks.html", photo=photo)


def _line(request: DashboardRequest, name: str | None) -> tuple[str, LineConfig]:
    config = request.dashboard.config
    if not config.lines:
        raise Problem(404, "this station has no line yet: add one to station.toml")
    name = name or next(iter(config.lines))
    if unknown := config.unknown_line(name):
        raise Problem(404, unknown)
    return name, config.lines[name]


def _findings(
    line: str, settings: LineConfig, data: Path, alarms: list[Alarm]
) -> Iterator[Finding]:
    """The checks of `surfgrade check`. A part with an alarm is not tried, since it may hang."""
    names = settings.parts()
    with ExitStack() as resources:
        context = CheckContext(
            name=line,
            data=data,
            may_move=False,
            alarms=alarms,
            start_simulators=nullcontext,
            resources=resources,
        )
        checks = {check.part: check for check in settings.checks(context)}
        for part in dict.fromkeys([*checks, *names]):
            topic = names.get(part) or ALARM_SOURCES.get(part) or capitalised(part)
            alarm = next((each for each in alarms if each.source == part), None)
            if alarm:
                yield Finding(topic, alarm.problem or alarm.reason, alarm.advice or _ANY_ADVICE)
            elif part in checks and part != "mat":  # the mat has a step of its own
                yield _tried(topic, checks[part])


def _tried(topic: str, check: Check) -> Finding:
    try:
        return Finding(topic, check.attempt())
    except (DeviceError, InputError) as error:
        return Finding(topic, "the check has failed", str(error))


def _workers(count: int) -> Finding:
    advice = None if count else "Set `workers` in station.toml, or start `surfgrade worker`."
    return Finding("Workers", f"{count} ready to measure", advice)


def _taken_and_judged(request: DashboardRequest, line: str, settings: RigConfig) -> TrialPhoto:
    """The child starts first, so that it loads its libraries while the camera works."""
    wish = TakeTrialPhoto(line, secrets.token_hex(8))
    folder = trial_photos.folder_of(request.dashboard.data, line, wish.name)
    with ModuleChild(photo_judge.__name__) as child:
        with engineer_client(request) as client:
            mat = settings.load_mat()
            client.send_for_dashboard(wish)
        _wait_for(folder, timeout_s=2 * settings.camera.timeout_s)
        question = photo_judge.Question(str(trial_photos.photo_in(folder)), mat)
        child.send(msgspec.json.encode(question))
        answer = msgspec.json.decode(child.receive(_JUDGING_S), type=TrialPhoto | str)
    if isinstance(answer, str):
        raise Problem(409, f"the test photo cannot be used: {answer}")
    assert isinstance(answer, TrialPhoto)
    return answer


def _wait_for(folder: Path, timeout_s: float) -> None:
    deadline = time.monotonic() + timeout_s
    while not folder.exists():
        if time.monotonic() > deadline:
            raise Problem(503, f"no photo came within {timeout_s:g} s: check the camera")
        time.sleep(_LOOK_EVERY_S)


HANDLERS = [Router("/", route_handlers=[setup, check_parts, trial_photo], include_in_schema=False)]
