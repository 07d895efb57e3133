"""The line with an instrument: it watches an inbox, and ties the next export to each trigger."""

import secrets
from dataclasses import dataclass, replace
from pathlib import Path

from surfgrade.analysis.recipes import load_recipe
from surfgrade.daemon.lines.inbox.importer import NAMED_EXPORT
from surfgrade.daemon.lines.inbox.watcher import Inbox
from surfgrade.daemon.lines.instrument.config import InstrumentConfig
from surfgrade.daemon.lines.line import POLL_S, LineContext
from surfgrade.daemon.store.sample_row import Sample
from surfgrade.drivers.csi import MxScript
from surfgrade.drivers.devices import DeviceError, DeviceTimeout, Interferometer
from surfgrade.drivers.export_folder import Stamp
from surfgrade.protocols.commands import Trigger


@dataclass(frozen=True, slots=True, kw_only=True)
class _Order:
    """What one trigger waits for."""

    sample: Sample
    stem: str  # the name that a script is asked to give its export
    is_scripted: bool
    needs_own_name: bool  # an unattended check must not take an operator's export
    earlier: dict[str, Stamp]  # files that were already arriving, from an earlier measurement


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
        recipe = load_recipe(config.recipe)
        is_for_heaps = recipe.heap is not None or recipe.texture is None
        self._own_kinds = ("height map", "mesh") if is_for_heaps else ("height map",)

    def refusal(self, trigger: Trigger, waiting: int) -> str | None:
        if waiting and not self._instrument:
            return (
                "an earlier trigger still waits for its export, and the two could be mixed up: "
                f"export that measurement, or run `surfgrade cancel --line {self._name}`"
            )
        return None

    def idle(self) -> None:
        self._inbox.poll()

    def close(self) -> None:
        pass

    def capture(self, sample: Sample) -> None:
        deadline = self._control.clock.monotonic() + self._config.timeout_s
        with self._control.reading_inbox():
            order = self._start_measurement(sample)
            self._control.report("waiting for the export")
            while self._control.clock.monotonic() < deadline:
                if self._inbox.scan() and self._take_export(order):
                    return
                self._control.wait(POLL_S)
        raise self._inbox.fault or self._timeout(order)

    def _script(self, command: list[str] | None) -> Interferometer | None:
        if not command:
            return None
        config = self._config
        return MxScript(command, Path(config.folder), config.timeout_s, self._control.tick)

    def _start_measurement(self, sample: Sample) -> _Order:
        inbox = self._inbox
        inbox.scan(everything=True)
        if inbox.fault:
            raise inbox.fault
        reference_script = self._for_reference if sample.reference else None
        script = reference_script or self._instrument
        order = _Order(
            sample=sample,
            stem=f"surfgrade-{sample.acquisition:06d}-{secrets.token_hex(2)}",
            is_scripted=script is not None,
            needs_own_name=reference_script is not None,
            earlier={name: inbox.folder.stamps[name] for name in inbox.waiting},
        )
        if script:
            self._control.report("measuring")
            script.measure(sample.sample_id, sample.lot, inbox.folder.path / order.stem)
        return order

    def _take_export(self, order: _Order) -> bool:
        """Give the sample its export if that is ready. Other files become samples of their own."""
        names = self._candidates(order)
        if self._config.fields > 1:
            reserved, is_taken = self._take_stitch(order, names)
        else:
            reserved, is_taken = self._take_file(order, names)
        if not is_taken:
            self._inbox.take_ready(except_for=reserved)
        return is_taken

    def _candidates(self, order: _Order) -> set[str]:
        """The new files with the name that we gave, or else any but another trigger's."""
        stamps = self._inbox.folder.stamps
        renamed = {stamp for name, stamp in order.earlier.items() if name not in stamps}
        new = {n for n in self._inbox.waiting - order.earlier.keys() if stamps[n] not in renamed}
        start = f"{order.stem}."
        if self._config.fields > 1:
            new = self._inbox.fields_among(new)
            start = order.stem
        named = {name for name in new if name.startswith(start)}
        if named or order.needs_own_name:
            return named
        return {name for name in new if not NAMED_EXPORT.match(name)}

    def _take_stitch(self, order: _Order, names: set[str]) -> tuple[set[str], bool]:
        """Return the files that are kept for this trigger, and whether it has got them."""
        sets = self._inbox.stitch_sets(names)
        if not sets:
            return names, False
        found = max(sets, key=lambda each: (each.is_whole, len(each.names)))
        if not found.is_whole:
            found = replace(found, open_with=tuple(names))
        elif order.is_scripted:  # the script has ended, so no stitched file is still to come
            found = replace(found, open_with=())
        return names, self._inbox.take_stitch(found, order.sample)

    def _take_file(self, order: _Order, names: set[str]) -> tuple[set[str], bool]:
        """Return the files that are kept for this trigger, and whether it has got one."""
        folder = self._inbox.folder
        if not all(map(folder.is_settled, names)):
            return names, False
        kinds = {name: self._inbox.kind_of(name) for name in names}
        ours = {name for name, kind in kinds.items() if kind.surface in self._own_kinds}
        # Beside a binary export, a text file is more likely a table of results.
        ours = {name for name in ours if kinds[name].states_length} or ours
        if not ours:  # a broken export should fail its trigger, unless a good one still comes
            ours = {n for n in names if kinds[n].surface == "undecided" or n.startswith(order.stem)}
            if any(folder.still_for_s(name) < self._config.inbox.patience_s for name in ours):
                return ours, False
        if len(ours) > 1:
            raise DeviceError(
                f"{len(ours)} files appeared for one trigger, so none is taken for this sample: "
                "each is graded under an id of its own. Export one file, to SURFGRADE_EXPORT, "
                f"or for a stitch set lines.{self._name}.fields"
            )
        return ours, any(self._inbox.take_file(name, order.sample) for name in ours)

    def _timeout(self, order: _Order) -> DeviceTimeout:
        limit = f"within {self._config.timeout_s:g} s"
        setting = f"lines.{self._name}.timeout_s"
        if self._candidates(order):
            return DeviceTimeout(
                f"the export was not complete {limit}, so it will be a sample with an id of its "
                f"own: raise {setting}"
            )
        return DeviceTimeout(
            f"no new export appeared in {self._inbox.folder.path} {limit}: "
            f"check where the instrument saves, and {setting}"
        )
