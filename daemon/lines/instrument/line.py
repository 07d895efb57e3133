"""The line with an instrument: it watches an inbox, and ties the next export to each trigger."""

import secrets
from pathlib import Path

from surfgrade.daemon.lines.inbox.stitch_sets import StitchSet, may_be_field
from surfgrade.daemon.lines.inbox.watcher import NAMED_EXPORT, Inbox
from surfgrade.daemon.lines.instrument.config import InstrumentConfig
from surfgrade.daemon.lines.line import POLL_S, LineContext
from surfgrade.daemon.store.samples import Sample
from surfgrade.drivers.csi import MxScript
from surfgrade.drivers.devices import DeviceError, DeviceTimeout, Interferometer, blaming_device
from surfgrade.protocols.commands import Trigger


class InstrumentLine:
    """A `Line` whose samples come from an operator's exports, or from a script that it runs."""

    devices: tuple[str, ...] = ("csi",)

    def __init__(self, config: InstrumentConfig, context: LineContext) -> None:
        self._config = config
        self._name = context.name
        self._control = context.control
        self._inbox = Inbox(config, context)
        self._instrument = self._script(config.command)
        self._for_reference = self._script(config.reference.command if config.reference else None)

    def _script(self, command: list[str] | None) -> Interferometer | None:
        config = self._config
        return (
            MxScript(command, Path(config.folder), config.timeout_s, self._control.tick)
            if command
            else None
        )

    def refusal(self, trigger: Trigger, waiting: int) -> str | None:
        if waiting and not self._instrument:
            return "an earlier trigger still waits for its export, and the two could be mixed up"
        return None

    def idle(self) -> None:
        if self._inbox.scan():
            self._inbox.take_settled()

    def close(self) -> None:
        pass

    def capture(self, sample: Sample) -> None:
        inbox, folder, timeout_s = self._inbox, self._inbox.folder, self._config.timeout_s
        inbox.scan(now=True)
        self._need_inbox()
        before, deadline = folder.stamps, self._control.clock.monotonic() + timeout_s
        # A file that is still arriving belongs to an earlier measurement, however it changes.
        arriving = {name for name in before if not inbox.is_taken(name)}
        stem = f"surfgrade-{sample.acquisition:06d}-{secrets.token_hex(2)}"
        # An unattended check takes only its own export: an operator's may arrive at any time.
        is_strict = bool(sample.reference and self._for_reference)
        if script := self._for_reference if is_strict else self._instrument:
            self._control.report("measuring")
            script.measure(sample.sample_id, sample.lot, folder.path / stem)
        self._control.report("waiting for the export")
        while self._control.clock.monotonic() < deadline:
            if inbox.scan():
                new = {name for name, stamp in folder.stamps.items() if before.get(name) != stamp}
                ours = self._ours(new - arriving, stem, is_strict)
                inbox.take_settled(except_for=ours)
                if ours and self._take(sample, ours, bool(script)):
                    return
            self._control.wait(POLL_S)
        self._need_inbox()
        raise DeviceTimeout(
            f"no new export appeared in {folder.path} within {timeout_s:g} s: "
            f"check where Mx saves, and lines.{self._name}.timeout_s"
        )

    def _need_inbox(self) -> None:
        if self._inbox.fault:
            with blaming_device("inbox"):
                raise DeviceError(self._inbox.fault)

    def _ours(self, new: set[str], stem: str, is_strict: bool) -> set[str]:
        """Those with the name that we gave, or else any: but not a late one for another trigger."""
        if self._config.fields > 1:
            new, start = set(filter(may_be_field, new)), stem
        else:
            start = f"{stem}."
        named = {name for name in new if name.startswith(start)}
        return named or {name for name in new if not (is_strict or NAMED_EXPORT.match(name))}

    def _take(self, sample: Sample, names: set[str], is_scripted: bool) -> bool:
        inbox, fields = self._inbox, self._config.fields
        if fields > 1:  # a script that has ended has saved all it will, a stitched file or not
            found = StitchSet(sorted(names), len(names) >= fields + (not is_scripted))
            return inbox.take_stitch(found, sample)
        if not all(map(inbox.folder.is_settled, names)):
            return False
        if len(names) > 1:
            raise DeviceError(
                f"{len(names)} files appeared for one trigger, so none is taken for this sample: "
                "each is graded under an id of its own. Export one file, to SURFGRADE_EXPORT, "
                f"or for a stitch set lines.{self._name}.fields"
            )
        return inbox.take(next(iter(names)), sample)
