"""The powder line: dose a heap, then turn, settle and photograph, once around."""

from collections.abc import Iterator
from pathlib import Path

from surfgrade.analysis.documents import save_json
from surfgrade.analysis.mat import Mat
from surfgrade.daemon.archive import LISTING, Archive, Deposit, described, sha256_of
from surfgrade.daemon.config import Config
from surfgrade.daemon.line import Pace
from surfgrade.daemon.samples import Sample, Samples
from surfgrade.drivers.camera import GphotoCamera
from surfgrade.drivers.devices import Camera, Turntable
from surfgrade.drivers.grbl import GrblTurntable
from surfgrade.protocols.events import Source


class PowderLine:
    def __init__(self, config: Config, samples: Samples, archive: Archive, mat: Mat | None) -> None:
        self._config, self._samples, self._archive = config, samples, archive
        self._mat, self.pace = mat, Pace()

    def objection(self, waiting: int) -> str | None:
        if self._config.turntable is None:
            return "this station has no powder line: add [turntable] to its config"
        if waiting and not self._config.powder.dose_s:
            return "the heap on the table is still being photographed, and nothing doses the next"
        return None

    def idle(self) -> None:
        pass

    def capture(self, sample: Sample) -> None:
        """Devices are opened anew for each sample, which is also how they recover from a fault."""
        table, lens, tick = self._config.turntable, self._config.camera, self.pace.tick
        assert table
        settings = {name: str(value) for name, value in lens.settings.items()}
        self.pace.activity = "connecting"
        with (
            GrblTurntable(table.port, table.speed_deg_s, table.baud, tick) as turntable,
            GphotoCamera(lens.model, lens.port, settings, lens.timeout_s, tick) as camera,
        ):
            folder = self._archive.new_folder()
            self._samples.locate(sample, "photos", folder)
            self._dose(turntable)
            if self._mat:
                save_json(self._archive.root / folder / "mat.json", self._mat)
            files = []
            for view in self._photograph(turntable, camera, self._archive.root / folder):
                files.append(described(view))
                self._samples.note_photos(sample, files)
            self._archive.seal(folder, files)
            source = Source("photos", sha256_of(self._archive.root / folder / LISTING))
            self._samples.queue(sample, Deposit(source, folder, files))

    def _dose(self, turntable: Turntable) -> None:
        powder, self.pace.activity = self._config.powder, "dosing"
        turntable.rotate_to(0)  # before there is a heap to disturb
        if powder.clear_s:
            turntable.pulse("clear", powder.clear_s)
        if powder.dose_s:
            turntable.pulse("dose", powder.dose_s)

    def _photograph(self, turntable: Turntable, camera: Camera, folder: Path) -> Iterator[Path]:
        """Yields one file per view: of a pair, the JPEG, which every engine reads."""
        powder = self._config.powder
        with (folder / "angles.csv").open("w", buffering=1) as angles:
            angles.write("file,angle_deg\n")
            for step in range(powder.photos):
                self.pace.activity = f"photo {step + 1} of {powder.photos}"
                angle_deg = turntable.rotate_to(step * powder.step_deg)
                self.pace.wait(powder.settle_s)
                files = camera.capture(folder / f"{step:03d}")
                angles.writelines(f"{file.name},{angle_deg:.3f}\n" for file in files)
                yield min(files, key=lambda file: file.suffix != ".jpg")
