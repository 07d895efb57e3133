"""Photos of a heap that turns on its mat, under four floodlights that stand still.

Each carries the truth about its scene in a JPEG comment, which only the RealityCapture simulator
and the tests read.
"""

import io
from typing import TYPE_CHECKING

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from PIL import ExifTags, Image

from surfgrade.analysis.photos.mat import Mat, standard_mat
from surfgrade.analysis.surfaces import SIMULATED_MARK
from surfgrade.lazy import lazy_module
from surfgrade.simulators.heaps import Heap
from surfgrade.simulators.noise import Field
from surfgrade.simulators.optics import ENGRAVED_FOCAL_MM, EYE_MM, Optics, camera_axes, rays_of
from surfgrade.simulators.scenery import build_stage, horizon_slopes

if TYPE_CHECKING:
    from surfgrade.simulators import rays
else:
    rays = lazy_module("surfgrade.simulators.rays")

_LAMPS = np.array([(40, 48, 0.29), (-52, 42, 0.25), (128, 52, 0.22), (-137, 45, 0.23)])
"""Each lamp's azimuth from the camera and its elevation, in degrees, and its strength."""
_LAMP_RADIUS_DEG = 10
_AMBIENT = 0.28
_MAT_OFF_AXIS_MM = np.array([0.8, -0.5, 0])
_HORIZON_DIRECTIONS = 16
_DEFAULT_OPTICS = Optics()
_END_OF_JPEG = b"\xff\xd9"


class Scene(Struct, frozen=True, tag=SIMULATED_MARK):
    """The truth about what a photo shows."""

    heap: Heap
    angle_deg: float
    mat: Mat


def projection(angle_deg: float, optics: Optics = _DEFAULT_OPTICS) -> NDArray[np.float64]:
    """The 3 × 4 matrix from the mat's frame in mm to pixels, without the lens's distortion."""
    axes, eye = _pose(angle_deg)
    return np.asarray(optics.lens @ np.column_stack([axes, -axes @ eye]))


def scene_of(jpeg: bytes) -> Scene | None:
    """The scene in a photo's comment, or None if the photo is not simulated or is cut short."""
    start = jpeg.find(b'{"type":"' + SIMULATED_MARK.encode(), 4, 4096)
    if start < 0 or jpeg[-2:] != _END_OF_JPEG:
        return None
    length = int.from_bytes(jpeg[start - 2 : start]) - 2  # the stated length counts itself
    return msgspec.json.decode(jpeg[start : start + length], type=Scene)


class Studio:
    """Takes photos of one heap on one mat. Several threads may take photos at once."""

    def __init__(
        self, heap: Heap, optics: Optics = _DEFAULT_OPTICS, mat: Mat | None = None
    ) -> None:
        self._heap = heap
        self._optics = optics
        self._rays = rays_of(optics)
        self._mat = mat or standard_mat()
        pixel_mm = optics.focus_mm / optics.lens[0, 0]
        self._stage = build_stage(heap, self._mat, pixel_mm)
        slopes = horizon_slopes(self._stage, pixel_mm, _HORIZON_DIRECTIONS)
        self._horizon_deg = np.degrees(np.arctan(slopes))
        # Where powder hides the sky, it reflects half of the light that the sky would give.
        open_sky = np.mean(1 / (1 + slopes**2), axis=0)
        self._ambient = _AMBIENT * (0.5 + 0.5 * open_sky)

    def photo(self, angle_deg: float, retake: int = 0) -> bytes:
        """A JPEG, with the motor at that angle."""
        exif = Image.Exif()
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLength] = float(ENGRAVED_FOCAL_MM)
        comment = msgspec.json.encode(Scene(self._heap, angle_deg, self._mat))
        file = io.BytesIO()
        image = Image.fromarray(self.picture(angle_deg, retake))
        image.save(file, "JPEG", quality=95, exif=exif, comment=comment)
        return file.getvalue()

    def picture(self, angle_deg: float, retake: int = 0) -> NDArray[np.uint8]:
        """The pixels as [row, column, rgb], with the motor at that angle."""
        axes, eye = _pose(angle_deg)
        layers = np.empty((3, *self._optics.shape), np.float32)
        lighting = self._lighting(_plate_deg(angle_deg))
        rays.cast(self._stage, eye, axes, self._rays, lighting, out=layers)
        brightness, from_powder = self._optics.defocused(layers[:2], depth_mm=layers[2])
        place = round(1e3 * (angle_deg % 3600))
        rng = np.random.default_rng([self._heap.seed, place, retake])  # a retake has new noise
        channels = []
        for reflectance in self._heap.reflectance:
            radiance = brightness + np.float32(reflectance - 1) * from_powder
            channels.append(self._optics.recorded(radiance, rng))
        return np.stack(channels, axis=-1)

    def _lighting(self, plate_deg: float) -> "rays.Lighting":
        """The lamps in the frame of the mat, which has turned beneath them."""
        azimuths, elevations, strengths = (_LAMPS - [plate_deg, 0, 0]).T
        shares = list(map(self._unshadowed_share, azimuths, elevations))
        around = np.radians(azimuths)
        up = np.radians(elevations)
        towards = [np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)]
        lamps = np.column_stack(towards) * strengths[:, None]
        return rays.Lighting.of(lamps, lit=np.stack([*shares, self._ambient]))

    def _unshadowed_share(self, azimuth_deg: float, elevation_deg: float) -> Field:
        """How much of a lamp is above the horizon, at each place on the sheet."""
        direction = azimuth_deg / 360 * _HORIZON_DIRECTIONS
        before = self._horizon_deg[int(direction // 1) % _HORIZON_DIRECTIONS]
        after = self._horizon_deg[int(direction // 1 + 1) % _HORIZON_DIRECTIONS]
        horizon_deg = before + float(direction % 1) * (after - before)
        above_deg = float(elevation_deg) - horizon_deg
        return np.asarray(np.clip(0.5 + above_deg / (2 * _LAMP_RADIUS_DEG), 0, 1))


def _plate_deg(motor_deg: float) -> float:
    """Belt and gears make the plate miss the motor's angle by a quarter of a degree or so."""
    turn = np.radians(motor_deg)
    return motor_deg + 0.2 * float(np.sin(turn + 1) + np.sin(19 * turn))


def _pose(angle_deg: float) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The camera's axes and place in the mat's frame."""
    plate = np.radians(_plate_deg(angle_deg))
    cos = np.cos(plate)
    sin = np.sin(plate)
    rotation = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    return camera_axes() @ rotation, EYE_MM @ rotation - _MAT_OFF_AXIS_MM
