"""The rig line: dose a heap, photograph it all around, and file each photo under its angle."""

from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from surfgrade.analysis.documents import save_json
from surfgrade.daemon.lines.line import LineContext
from surfgrade.daemon.lines.rig.config import RigConfig
from surfgrade.daemon.lines.rig.devices import RigDevices
from surfgrade.daemon.lines.rig.photo_set import PhotoSet, View
from surfgrade.daemon.store.archive import LISTING, Deposit, described, sha256_of
from surfgrade.daemon.store.samples import Sample
from surfgrade.protocols.commands import Trigger
from surfgrade.protocols.events import Source
from surfgrade.protocols.jobs import StoredFile

if TYPE_CHECKING:
    from surfgrade.daemon.lines.rig.rotation_check import Witness


class RigLine:
    """A `Line` with a turntable and a camera."""

    devices: tuple[str, ...] = ("turntable", "camera")

    def __init__(self, config: RigConfig, context: LineContext) -> None:
        self._config = config
        self._name = context.name
        self._samples = context.samples
        self._archive = context.archive
        self._control = context.control
        self._settings = config.sample_input()
        self._mat = self._settings.mat
        self._rig = RigDevices(config, context)

    def refusal(self, trigger: Trigger, waiting: int) -> str | None:
        if self._config.turntable is None:
            return f"this line has no turntable: add [lines.{self._name}.turntable] to the config"
        if waiting and trigger.reference:
            return "the table is in use, so the reference cannot be on it"
        if waiting and not self._config.dose_s:
            return "the heap on the table is still being photographed, and nothing doses the next"
        return None

    def idle(self) -> None:
        if self._config.turntable:
            self._rig.poll()

    def close(self) -> None:
        self._rig.close()

    def capture(self, sample: Sample) -> None:
        self._control.report("connecting")
        with self._rig.table() as table:
            photo_set = PhotoSet(self._config, table, self._rig.watch)
            with self._rig.camera() as camera:  # no powder is dosed for a camera that fails
                folder = self._new_folder(sample)
                if not sample.reference:
                    self._control.report("dosing")
                    photo_set.dose()
                place = self._archive.root / folder
                known = self._file_all(sample, photo_set.views(camera, place))
                self._archive.seal(folder, known.values())
                source = Source("photos", sha256_of(place / LISTING))
                photos = self._samples.get(sample.acquisition).files
                self._samples.queue(sample, Deposit(source, folder, photos), self._settings)

    def _new_folder(self, sample: Sample) -> str:
        folder = self._archive.new_folder()
        (self._archive.root / folder / "angles.csv").write_text("file,angle_deg\n")
        if self._mat:
            save_json(self._archive.root / folder / "mat.json", self._mat)
        self._samples.take(sample, "photos", folder=folder, sample_input=self._settings)
        return folder

    def _file_all(self, sample: Sample, views: Iterable[View]) -> dict[Path, StoredFile]:
        """Each on a second thread, while the next is taken. Returns their files' checksums."""
        known: dict[Path, StoredFile] = {}
        photos: list[StoredFile] = []

        def file(view: View) -> None:
            if witness := coming_witness.result():
                witness.check(view.photo, view.angle_deg)
            known.update({path: described(path) for path in view.files})
            with view.photo.with_name("angles.csv").open("a") as angles:
                angles.writelines(f"{path.name},{view.angle_deg:.3f}\n" for path in view.files)
            photos.append(known[view.photo])
            self._samples.note_photos(sample, photos)

        with ThreadPoolExecutor(1) as clerk:
            coming_witness = clerk.submit(self._witness)
            filing: Future[None] | None = None
            self._report_photo(1)
            for number, view in enumerate(views, 2):
                if filing:
                    filing.result()
                filing = clerk.submit(file, view)
                self._report_photo(min(number, self._config.photos))
            assert filing
            filing.result()
        return known

    def _report_photo(self, number: int) -> None:
        count = self._config.photos
        self._control.report(f"photo {number} of {count}", number / count)

    def _witness(self) -> "Witness | None":
        from surfgrade.daemon.lines.rig.rotation_check import (
            Witness,  # slow to load, and only this line needs it
        )

        return Witness(self._mat, self._config.angle_tolerance_deg) if self._mat else None
