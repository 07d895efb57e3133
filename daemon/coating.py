"""The coating line: watch the inbox, and on a trigger tie the next export to that sample."""

import re
import secrets
import time
from pathlib import Path

from surfgrade.daemon.config import CoatingConfig
from surfgrade.daemon.inbox import Inbox
from surfgrade.daemon.line import Pace
from surfgrade.daemon.samples import Sample
from surfgrade.drivers.csi import MxScript
from surfgrade.drivers.devices import DeviceError, DeviceTimeout, Interferometer

_PACE_S = 0.05
_NAMED = re.compile(r"surfgrade-\d+-[0-9a-f]{4}\.")


class CoatingLine:
    def __init__(self, config: CoatingConfig, inbox: Inbox, pace: Pace) -> None:
        self._timeout_s, self._inbox, self.pace = config.timeout_s, inbox, pace
        self._instrument: Interferometer | None = None
        if config.command:
            self._instrument = MxScript(
                config.command, Path(config.folder), config.timeout_s, pace.tick
            )

    def objection(self, waiting: int) -> str | None:
        if waiting and not self._instrument:
            return "an earlier trigger still waits for its export, and the two could be mixed up"
        return None

    def idle(self) -> None:
        if self._inbox.scan():
            self._inbox.take_settled()

    def capture(self, sample: Sample) -> None:
        inbox, folder = self._inbox, self._inbox.folder
        if not inbox.scan(now=True):
            raise DeviceError(inbox.fault)
        before, deadline = folder.stamps, time.monotonic() + self._timeout_s
        # A file that is still arriving belongs to an earlier measurement, however it changes.
        arriving = {name for name in before if not inbox.is_taken(name)}
        stem = f"surfgrade-{sample.acquisition:06d}-{secrets.token_hex(2)}"
        if self._instrument:
            self.pace.activity = "measuring"
            self._instrument.measure(sample.sample_id, sample.lot, folder.path / stem)
        self.pace.activity = "waiting for the export"
        while time.monotonic() < deadline:
            if inbox.scan():
                new = {name for name, stamp in folder.stamps.items() if before.get(name) != stamp}
                # Nor is a late export that bears the name given to another trigger ours.
                unnamed = {name for name in new - arriving if not _NAMED.match(name)}
                new = {name for name in new if name.startswith(f"{stem}.")} or unnamed
                inbox.take_settled(except_for=new)
                if new and all(map(folder.is_settled, new)) and self._take(sample, new):
                    return
            self.pace.wait(_PACE_S)
        raise DeviceTimeout(
            f"no new export appeared in {folder.path} within {self._timeout_s:g} s: "
            "check where Mx saves, and coating.timeout_s"
        )

    def _take(self, sample: Sample, names: set[str]) -> bool:
        if len(names) > 1:
            raise DeviceError(
                f"{len(names)} files appeared for one trigger, so none is taken for this sample: "
                "each is graded under an id of its own. Export one file, to SURFGRADE_EXPORT"
            )
        return self._inbox.take(next(iter(names)), sample)
