"""Photos of a heap that turns on its mat, under floodlights that stand still.

Each carries the truth about its scene in a JPEG comment, which only the RealityCapture simulator
and the tests read.
"""

import io
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import msgspec
import numpy as np
from msgspec import Struct, structs
from numpy.typing import NDArray
from PIL import ExifTags, Image

from surfgrade.analysis.photos.mat import Mat, standard_mat
from surfgrade.analysis.surfaces import SIMULATED_MARK
from surfgrade.lazy import lazy_module
from surfgrade.simulators import raw_files
from surfgrade.simulators.camera_flaws import LensFlaws, sharpened, tone_codes
from surfgrade.simulators.conditions import Conditions
from surfgrade.simulators.heaps import Heap
from surfgrade.simulators.lighting import Lights
from surfgrade.simulators.noise import Field
from surfgrade.simulators.optics import ENGRAVED_FOCAL_MM, Optics, rays_of
from surfgrade.simulators.scenery import build_stage

if TYPE_CHECKING:
    import cv2

    from surfgrade.simulators import rays
else:
    cv2 = lazy_module("cv2")
    rays = lazy_module("surfgrade.simulators.rays")

_MAT_OFF_AXIS_MM = np.array([0.8, -0.5, 0])
_DEFAULT_OPTICS = Optics()
_LABORATORY = Conditions()
_RAW_CODES = np.rint(np.linspace(0, raw_files.WHITE, 65536)).astype(np.uint16)
_END_OF_JPEG = b"\xff\xd9"


class Scene(Struct, frozen=True, tag=SIMULATED_MARK):
    """The truth about what a photo shows."""

    heap: Heap
    angle_deg: float
    mat: Mat


def projection(angle_deg: float, optics: Optics = _DEFAULT_OPTICS) -> NDArray[np.float64]:
    """The 3 × 4 matrix from the mat's frame in mm to pixels, without the lens's distortion."""
    axes, eye = _pose(angle_deg, optics)
    return np.asarray(optics.lens @ np.column_stack([axes, -axes @ eye]))


def scene_of(jpeg: bytes) -> Scene | None:
    """The scene in a photo's comment, or None if the photo is not simulated or is cut short."""
    start = jpeg.find(b'{"type":"' + SIMULATED_MARK.encode(), 4, 4096)
    if start < 0 or jpeg[-2:] != _END_OF_JPEG:
        return None
    length = int.from_bytes(jpeg[start - 2 : start]) - 2  # the stated length counts itself
    return msgspec.json.decode(jpeg[start : start + length], type=Scene)


class Exposure(NamedTuple):
    """One release of the shutter."""

    jpeg: bytes
    raw: Callable[[], bytes]  # makes the raw file, from the linear light


class Studio:
    """Takes photos of one heap on one mat. Several threads may take photos at once."""

    def __init__(
        self,
        heap: Heap,
        optics: Optics = _DEFAULT_OPTICS,
        mat: Mat | None = None,
        conditions: Conditions = _LABORATORY,
    ) -> None:
        self._heap = heap
        self._optics = optics
        self._conditions = conditions
        self._mat = mat or standard_mat()
        self._stage = build_stage(heap, self._mat, conditions, optics.pixel_mm)
        self._lights = Lights(self._stage, conditions, optics.pixel_mm)
        self._flaws = LensFlaws(optics, conditions)
        self._codes = tone_codes(conditions.tone_curve)
        self._rays_of = lru_cache(maxsize=2)(rays_of)

    def photo(self, angle_deg: float, retake: int = 0) -> bytes:
        """A JPEG, with the motor at that angle."""
        return self._jpeg(self.picture(angle_deg, retake), angle_deg)

    def picture(self, angle_deg: float, retake: int = 0) -> NDArray[np.uint8]:
        """The pixels as [row, column, rgb], with the motor at that angle."""
        rng = self._random(angle_deg, retake)
        return self._processed(self._light_on_sensor(angle_deg, rng), rng)

    def raw(self, angle_deg: float, retake: int = 0) -> bytes:
        """A raw file of the linear light. Its preview is what `photo` gives."""
        return self.expose(angle_deg, retake).raw()

    def expose(self, angle_deg: float, retake: int = 0) -> Exposure:
        """A JPEG and, if it is wanted, the raw file of the same moment."""
        rng = self._random(angle_deg, retake)
        colours = self._light_on_sensor(angle_deg, rng)
        jpeg = self._jpeg(self._processed(colours, rng), angle_deg)

        def raw() -> bytes:
            levels = self._optics.recorded(raw_files.behind_filters(colours), rng, _RAW_CODES)
            return raw_files.raw_file(np.asarray(levels, np.uint16), jpeg)

        return Exposure(jpeg, raw)

    def _random(self, angle_deg: float, retake: int) -> np.random.Generator:
        place = round(1e3 * (angle_deg % 3600))
        return np.random.default_rng([self._heap.seed, place, retake])  # a retake has new noise

    def _optics_at(self, angle_deg: float) -> Optics:
        change = self._conditions.lens_change
        if change is None or angle_deg < change.from_deg:
            return self._optics
        return structs.replace(
            self._optics,
            focal_mm=self._optics.focal_mm * change.zoom,
            focus_mm=self._optics.focus_mm + change.focus_shift_mm,
        )

    def _light_on_sensor(self, angle_deg: float, rng: np.random.Generator) -> list[Field]:
        """The linear red, green and blue, without noise."""
        optics = self._optics_at(angle_deg)
        axes, eye = _pose(angle_deg, optics)
        eye[2] += self._stage.lift_mm
        layers = np.empty((3, *optics.shape), np.float32)
        lighting = self._lights.at(_plate_deg(angle_deg))
        rays.cast(self._stage, eye, axes, self._rays_of(optics), lighting, out=layers)
        blurred = optics.defocused(layers[:2], depth_mm=layers[2])
        self._flaws.apply(blurred, rng.spawn(1)[0])
        brightness, from_powder = blurred
        return [
            brightness + np.float32(share - 1) * from_powder for share in self._heap.reflectance
        ]

    def _processed(self, colours: list[Field], rng: np.random.Generator) -> NDArray[np.uint8]:
        channels = [self._optics.recorded(colour, rng, self._codes) for colour in colours]
        return sharpened(np.asarray(cv2.merge(channels), np.uint8), self._conditions.sharpening)

    def _jpeg(self, picture: NDArray[np.uint8], angle_deg: float) -> bytes:
        exif = Image.Exif()
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLength] = float(ENGRAVED_FOCAL_MM)
        comment = msgspec.json.encode(Scene(self._heap, angle_deg, self._mat))
        file = io.BytesIO()
        quality = self._conditions.jpeg_quality
        Image.fromarray(picture).save(file, "JPEG", quality=quality, exif=exif, comment=comment)
        return file.getvalue()


def _plate_deg(motor_deg: float) -> float:
    """Belt and gears make the plate miss the motor's angle by a quarter of a degree or so."""
    turn = np.radians(motor_deg)
    return motor_deg + 0.2 * float(np.sin(turn + 1) + np.sin(19 * turn))


def _pose(angle_deg: float, optics: Optics) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The camera's axes and place in the mat's frame."""
    plate = np.radians(_plate_deg(angle_deg))
    cos = np.cos(plate)
    sin = np.sin(plate)
    rotation = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    return optics.axes @ rotation, optics.eye_mm @ rotation - _MAT_OFF_AXIS_MM
