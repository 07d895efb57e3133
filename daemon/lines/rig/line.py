"""The rig line: dose a heap, photograph it all around, and file each photo under its angle."""

import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from surfgrade.analysis.documents import save_json
from surfgrade.daemon.config.lines import LineConfig
from surfgrade.daemon.lines import trial_photos
from surfgrade.daemon.lines.control import CaptureEnded
from surfgrade.daemon.lines.line import LineContext
from surfgrade.daemon.lines.rig.config import RigConfig
from surfgrade.daemon.lines.rig.devices import RigDevices
from surfgrade.daemon.lines.rig.photo_set import PhotoSet, View
from surfgrade.daemon.store.archive import LISTING, Deposit, described, sha256_of
from surfgrade.daemon.store.sample_row import Sample
from surfgrade.drivers.devices import Spoiled
from surfgrade.lazy import lazy_module
from surfgrade.protocols.commands import Trigger
from surfgrade.protocols.events import Source
from surfgrade.protocols.jobs import StoredFile

if TYPE_CHECKING:
    from surfgrade.daemon.lines.rig import rotation_check, table_check
else:
    rotation_check = lazy_module("surfgrade.daemon.lines.rig.rotation_check")
    table_check = lazy_module("surfgrade.daemon.lines.rig.table_check")


class RigLine:
    """A `Line` with a turntable and a camera."""

    devices: tuple[str, ...] = ("turntable", "camera", "clearing")

    def __init__(self, config: RigConfig, context: LineContext) -> None:
        self._config = config
        self._name = context.name
        self._samples = context.samples
        self._archive = context.archive
        self._control = context.control
        self._settings = config.sample_input()
        self._mat = self._settings.mat
        self._latest_config = context.settings
        self._config_of_settings: LineConfig = config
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
        if folder := self._control.trial_photo_wanted:
            self._control.trial_photo_wanted = None
            self._take_trial_photo(folder)

    def close(self) -> None:
        self._rig.close()

    def capture(self, sample: Sample) -> None:
        self._follow_the_mat_s_size()
        self._control.report("connecting")
        # Both are opened first, so that no powder is dosed for a device that fails.
        with self._rig.table() as table, self._rig.camera() as camera:
            photo_set = PhotoSet(self._config, table, camera, self._rig.watch)
            if not sample.reference or sample.repeat == 1:
                self._pour_heap(photo_set)
            folder = self._new_folder(sample)
            place = self._archive.root / folder
            known = self._photograph(sample, photo_set, place)
            self._archive.seal(folder, known.values())
            source = Source("photos", sha256_of(place / LISTING))
            photos = self._samples.get(sample.acquisition).files
            self._samples.queue(sample, Deposit(source, folder, photos), self._settings)

    def _follow_the_mat_s_size(self) -> None:
        config = self._latest_config()
        if config is not self._config_of_settings:
            assert isinstance(config, RigConfig)
            self._settings = config.sample_input()
            self._mat = self._settings.mat
            self._config_of_settings = config

    def _take_trial_photo(self, folder: Path) -> None:
        """The table does not move, since somebody is working at the rig."""
        self._control.report("taking a test photo")
        with trial_photos.filling(folder) as draft:
            self._rig.take_photo(draft / "photo")

    def _pour_heap(self, photo_set: PhotoSet) -> None:
        self._control.report("clearing")
        photo_set.pulse("clear", self._config.clear_s)
        if self._config.checks_table and self._mat:
            self._control.report("looking at the table")
            _raise_unless_bare(photo_set, table_check.TableCheck(self._mat))
        self._control.report("dosing")
        self._control.tick()  # a sample that has been cancelled gets no powder
        photo_set.pulse("dose", self._config.dose_s)

    def _new_folder(self, sample: Sample) -> str:
        with self._archive.depositing() as folder:
            (self._archive.root / folder / "angles.csv").write_text("file,angle_deg\n")
            if self._mat:
                save_json(self._archive.root / folder / "mat.json", self._mat)
            if not self._samples.take(sample, "photos", folder=folder, sample_input=self._settings):
                raise CaptureEnded
        return folder

    def _photograph(
        self, sample: Sample, photo_set: PhotoSet, folder: Path
    ) -> dict[Path, StoredFile]:
        """Take the photos, and return their files' checksums.

        Each is checked and recorded on a second thread, while the next is taken.
        """
        known: dict[Path, StoredFile] = {}
        photos: list[StoredFile] = []

        def store(view: View) -> None:
            if check := loading_check.result():
                check.check(view.photo, view.angle_deg)
            known.update({path: described(path) for path in view.files})
            with view.photo.with_name("angles.csv").open("a") as angles:
                angles.writelines(f"{path.name},{view.angle_deg:.3f}\n" for path in view.files)
            photos.append(known[view.photo])
            self._samples.note_photos(sample, photos)

        with ThreadPoolExecutor(1) as thread:
            loading_check = thread.submit(self._new_rotation_check)
            filing: Future[None] | None = None
            self._report_photo(1)
            try:
                for number, view in enumerate(photo_set.views(folder), 2):
                    self._control.tick()
                    if filing:
                        filing.result()
                    filing = thread.submit(store, view)
                    self._report_photo(min(number, self._config.photos))
                assert filing
                filing.result()
            except rotation_check.UnexpectedAngle:
                if check := loading_check.result():
                    _raise_if_camera_at_fault(photo_set, check)
                raise
        return known

    def _report_photo(self, number: int) -> None:
        count = self._config.photos
        self._control.report(f"photo {number} of {count}", number / count)

    def _new_rotation_check(self) -> "rotation_check.RotationCheck | None":
        if self._mat is None:
            return None
        return rotation_check.RotationCheck(self._mat, self._config.angle_tolerance_deg)


def _raise_unless_bare(photo_set: PhotoSet, check: "table_check.TableCheck") -> None:
    """Take one photo of the table, and a second if the first leaves any doubt."""
    with tempfile.TemporaryDirectory(prefix="surfgrade-") as scratch:
        views = photo_set.views_before_dosing(Path(scratch))
        first = check.view(next(views).photo)
        if first is None or table_check.is_plainly_bare(first):
            return
        second = check.view(next(views).photo)
    if second and table_check.has_relief(first, second):
        raise table_check.TableNotClear(
            "the last heap, or something else, is still on the table: the clear relay has not "
            "removed it, so no new heap was poured",
            source="clearing",
        )


def _raise_if_camera_at_fault(photo_set: PhotoSet, check: "rotation_check.RotationCheck") -> None:
    """After a photo at a wrong angle, take a test photo to learn which device was at fault.

    A table that has slipped or stalled is still at the wrong angle. If it is at the right one, the
    camera delivered a stray or late frame.
    """
    with tempfile.TemporaryDirectory(prefix="surfgrade-") as scratch:
        view = photo_set.test_view(Path(scratch))
        try:
            is_table_right = check.check(view.photo, view.angle_deg)
        except rotation_check.UnexpectedAngle:
            is_table_right = False
    if is_table_right:
        raise Spoiled(
            "the camera delivered a photo that was taken at another moment than the one asked for: "
            "keep hands and remote releases away from its shutter, and take the sample again",
            source="camera",
        )
