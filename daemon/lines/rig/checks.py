"""What `surfgrade check` tries of a rig."""

import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from surfgrade.analysis.errors import InputError
from surfgrade.daemon.lines.checks import Check, CheckContext
from surfgrade.daemon.lines.rig.config import RigConfig
from surfgrade.daemon.lines.rig.devices import open_camera, open_turntable
from surfgrade.daemon.lines.rig.photo_set import View
from surfgrade.daemon.lines.rig.shutter import ShutterLog
from surfgrade.drivers.devices import DeviceError, keep_waiting
from surfgrade.lazy import lazy_module
from surfgrade.protocols.events import Alarm

if TYPE_CHECKING:
    from surfgrade.analysis.photos.reconstruction import trial_photo
else:
    trial_photo = lazy_module("surfgrade.analysis.photos.reconstruction.trial_photo")

_ONLY_ADVICE = "Light"  # the one finding about a test photo that stops no reconstruction


def rig_checks(line: RigConfig, context: CheckContext) -> Iterator[Check]:
    """Yield the checks of the mat and the devices. A running station is asked about its devices."""
    yield Check("mat", partial(_mat, line))
    yield Check("shutter", partial(_shutter, line, context))
    if context.alarms is not None:
        for part in ("turntable", "camera"):
            yield Check(part, partial(_as_reported, part, context.alarms))
        return
    if line.simulators:
        yield Check("simulators", partial(_simulators, line, context))
    yield Check("turntable", partial(_turntable, line, context.may_move))
    yield Check("camera", partial(_camera, line, context))


def _as_reported(part: str, alarms: list[Alarm]) -> str:
    for alarm in alarms:
        if alarm.source == part:
            raise DeviceError(alarm.reason)
    return "the running station has no alarm about it"


def _simulators(line: RigConfig, context: CheckContext) -> str:
    return str(context.resources.enter_context(context.start_simulators(line)).describe())


def _mat(line: RigConfig) -> str:
    mat = line.load_mat()
    if mat is None:
        return "none, so heaps have no scale and no grade"
    if mat.scale(simulated=line.simulators is not None).source == "unmeasured":
        return (
            f"{len(mat.markers)} markers; no volume or density until mat_bars_mm is set, "
            "or the lengths are entered on the Set-up page"
        )
    return f"{len(mat.markers)} markers"


def _turntable(line: RigConfig, turn: bool) -> str:
    input_levels: list[bool] = []
    with open_turntable(line, keep_waiting, input_levels.append) as table:
        table.watch()
        detail = table.describe()
        if turn:
            start_deg = table.make_ready()
            table.rotate_to(start_deg + (line.step_deg if start_deg < 180 else -line.step_deg))
            table.rotate_to(start_deg)
            detail += f"; turned {line.step_deg:g}° and back"
    if input_levels:
        detail += f"; its start input is {'on' if input_levels[-1] else 'off'}"
    return detail


def _shutter(line: RigConfig, context: CheckContext) -> str:
    return ShutterLog(line, context.data, context.name).forecast(time.time())


def _camera(line: RigConfig, context: CheckContext) -> str:
    flush = ShutterLog(line, context.data, context.name).frame_may_be_pending
    with tempfile.TemporaryDirectory(prefix="surfgrade-") as scratch:
        with open_camera(line, keep_waiting, flush=flush) as camera:
            camera.expose(Path(scratch, "test"))
            files = camera.collect()
            settings = camera.describe()
        sizes = (f"{file.suffix} of {file.stat().st_size / 1e6:.1f} MB" for file in files)
        text = f"{settings}; a test photo came as {' and '.join(sizes)}"
        return _judged(text, View(0, files).photo, line)


def _judged(text: str, photo: Path, line: RigConfig) -> str:
    """Decode the test photo, and add what it shows to the text. Raise if it is of no use."""
    try:
        mat = line.load_mat()
    except InputError:  # which the check of the mat reports
        mat = None
    try:
        findings = trial_photo.judge_photo(photo, mat).findings
    except InputError as error:
        raise DeviceError(f"{text}, but cannot be decoded: {error.cause}") from error
    for finding in findings:
        text += f". {finding.topic}: {finding.found}"
        if finding.advice:
            text += f", so {finding.advice}"
    if any(finding.advice and finding.topic != _ONLY_ADVICE for finding in findings):
        raise DeviceError(text)
    return text
