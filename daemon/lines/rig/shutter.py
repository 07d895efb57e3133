"""Counts the cycles of a camera's shutter, and says how long it will last."""

from pathlib import Path

import structlog
from msgspec import Struct, field

from surfgrade.analysis.documents import load_json, save_json
from surfgrade.analysis.errors import InputError
from surfgrade.daemon.lines.rig.config import RigConfig

WARN_DAYS = 14
_DAY_S = 86_400
_MINUTES_A_DAY = 1440
_RECENT_DAYS = 7
log = structlog.get_logger()


class _Record(Struct, kw_only=True):
    """The content of a line's shutter file."""

    format_version: int = 1
    camera: str | None = None  # the last one used; None if its shutter is electronic
    cycles: dict[str, int] = field(default_factory=dict)  # by model and serial number
    recent: dict[int, int] = field(default_factory=dict)  # cycles, by days since 1970
    frame_may_be_pending: bool = False


class ShutterLog:
    """One line's count of shutter cycles, in a file that outlasts the station. For one thread.

    The file also says whether a set was broken off, so that the camera may still deliver a frame.
    """

    def __init__(self, config: RigConfig, data: Path, line: str) -> None:
        self._config = config
        self._path = data / f"shutter-{line}.json"
        self._is_saved = True
        try:
            self._record = load_json(self._path, _Record) if self._path.exists() else _Record()
        except InputError as error:
            log.warning("shutter cycles are counted from zero again", reason=str(error))
            self._record = _Record(frame_may_be_pending=True)

    @property
    def frame_may_be_pending(self) -> bool:
        """Whether the camera was last used in a set that did not end normally."""
        return self._record.frame_may_be_pending

    def count_frame(self, camera: str | None, time_s: float) -> None:
        """Call this before each frame. `camera` is None if the frame wears no shutter."""
        record = self._record
        record.camera = camera
        if camera is not None:
            today = int(time_s // _DAY_S)
            record.cycles[camera] = record.cycles.get(camera, 0) + 1
            record.recent = self._recent(today)
            record.recent[today] = record.recent.get(today, 0) + 1
        self._is_saved = False
        if not record.frame_may_be_pending:
            record.frame_may_be_pending = True
            self._save()

    def end_session(self, *, is_complete: bool) -> None:
        """Save the count, once the camera is closed. `is_complete` says that no frame is left."""
        if is_complete and self._record.frame_may_be_pending:
            self._record.frame_may_be_pending = False
            self._is_saved = False
        if not self._is_saved:
            self._save()

    def is_nearly_worn(self, time_s: float) -> bool:
        """Whether the shutter has reached its rated life, or will within `WARN_DAYS`."""
        if self._record.camera is None:
            return False
        return self._cycles_left() <= WARN_DAYS * self._cycles_a_day(time_s)

    def forecast(self, time_s: float) -> str:
        """Say how much of the shutter's life is used, and how long the rest will last."""
        if self._record.cycles and self._record.camera is None:
            return "the camera's shutter is electronic, so it does not wear"
        life = self._config.camera.shutter_life_cycles
        text = f"{life - self._cycles_left():,} of {life:,} cycles are used"
        rate = self._cycles_a_day(time_s)
        if self._cycles_left() <= 0 or not rate:
            return text
        days = self._cycles_left() / rate
        return f"{text}; at {rate:,.0f} a day, a mechanical shutter lasts {days:,.0f} more days"

    def _cycles_left(self) -> int:
        used = self._record.cycles.get(self._record.camera or "", 0)
        return self._config.camera.shutter_life_cycles - used

    def _cycles_a_day(self, time_s: float) -> float:
        """The rate of the last week, or that of the line's schedule if that is higher."""
        recent = self._recent(int(time_s // _DAY_S))
        days = time_s / _DAY_S - min(recent, default=0)
        counted = sum(recent.values()) / max(days, 1)
        every_min = self._config.every_min
        planned = self._config.photos * _MINUTES_A_DAY / every_min if every_min else 0
        return max(counted, planned)

    def _recent(self, today: int) -> dict[int, int]:
        counts = self._record.recent
        return {day: counts[day] for day in counts if 0 <= today - day <= _RECENT_DAYS}

    def _save(self) -> None:
        try:
            save_json(self._path, self._record)
            self._is_saved = True
        except InputError as error:  # a full disk has its own alarm, and must not end the set here
            log.warning("shutter cycles are not saved", reason=str(error))
