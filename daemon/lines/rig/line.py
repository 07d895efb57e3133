"""The powder line: dose a heap, photograph it all around, and file each photo under its angle."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from surfgrade.analysis.documents import save_json
from surfgrade.analysis.photos.mat import Mat
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.lines.line import Pace
from surfgrade.daemon.lines.rig.devices import Bench
from surfgrade.daemon.lines.rig.photo_set import PhotoSet, View
from surfgrade.daemon.process.alarms import Alarms
from surfgrade.daemon.store.archive import LISTING, Archive, Deposit, described, sha256_of
from surfgrade.daemon.store.samples import Sample, Samples
from surfgrade.protocols.events import Source
from surfgrade.protocols.jobs import StoredFile

if TYPE_CHECKING:
    from surfgrade.daemon.lines.rig.rotation_check import Witness


class PowderLine:
    devices: tuple[str, ...] = ("turntable", "camera")

    def __init__(
        self,
        config: Config,
        samples: Samples,
        archive: Archive,
        alarms: Alarms,
        mat: Mat | None,
        on_start: Callable[[], None],
    ) -> None:
        self._config, self._samples, self._archive = config, samples, archive
        self._mat, self.pace = mat, Pace()
        self._bench = Bench(config, alarms, self.pace.tick, on_start)

    def objection(self, waiting: int) -> str | None:
        if self._config.turntable is None:
            return "this station has no powder line: add [turntable] to its config"
        if waiting and not self._config.powder.dose_s:
            return "the heap on the table is still being photographed, and nothing doses the next"
        return None

    def idle(self) -> None:
        if self._config.turntable:
            self._bench.tend()

    def close(self) -> None:
        self._bench.close()

    def capture(self, sample: Sample) -> None:
        self.pace.activity = "connecting"
        with self._bench.table() as table:
            photo_set = PhotoSet(self._config, table, self._bench.watch)
            with self._bench.camera() as camera:  # no powder is dosed for a camera that fails
                folder = self._new_folder(sample)
                if not sample.reference:
                    self.pace.activity = "dosing"
                    photo_set.dose()
                place = self._archive.root / folder
                known = self._file_all(sample, photo_set.views(camera, place))
                self._archive.seal(folder, known.values())
                source = Source("photos", sha256_of(place / LISTING))
                photos = self._samples.get(sample.acquisition).files
                self._samples.queue(sample, Deposit(source, folder, photos))

    def _new_folder(self, sample: Sample) -> str:
        folder = self._archive.new_folder()
        (self._archive.root / folder / "angles.csv").write_text("file,angle_deg\n")
        if self._mat:
            save_json(self._archive.root / folder / "mat.json", self._mat)
        self._samples.locate(sample, "photos", folder)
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

        count = self._config.powder.photos
        with ThreadPoolExecutor(1) as clerk:
            coming_witness = clerk.submit(self._witness)
            filing: Future[None] | None = None
            self.pace.activity = f"photo 1 of {count}"
            for number, view in enumerate(views, 2):
                if filing:
                    filing.result()
                filing = clerk.submit(file, view)
                self.pace.activity = f"photo {min(number, count)} of {count}"
            assert filing
            filing.result()
        return known

    def _witness(self) -> "Witness | None":
        from surfgrade.daemon.lines.rig.rotation_check import (
            Witness,  # slow to load, and only this line needs it
        )

        return Witness(self._mat, self._config.powder.angle_tolerance_deg) if self._mat else None
