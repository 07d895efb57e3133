"""Photos of a heap that turns on its mat, under four floodlights that stand still.

Each carries the truth about its scene in a JPEG comment, which only the RealityCapture simulator
and the tests read.
"""

import io

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from surfgrade.analysis.photos.mat import Mat, standard_mat
from surfgrade.analysis.surfaces import SIMULATED_MARK
from surfgrade.simulators.heaps import HALF_WIDTH_MM, Heap
from surfgrade.simulators.noise import Field
from surfgrade.simulators.optics import ENGRAVED_FOCAL_MM, EYE_MM, Optics, camera_axes, rays_of

PAPER, _INK, _TABLE = 0.86, 0.05, 0.02  # reflectances
_LAMPS = np.array([(40, 48, 0.29), (-52, 42, 0.25), (128, 52, 0.22), (-137, 45, 0.23)])
"""Azimuth from the camera, elevation, strength."""
_LAMP_RADIUS_DEG = 10
_AMBIENT = 0.28
_GRAIN_MM, _GRAIN_CONTRAST = 0.07, 0.03
_MAT_OFF_AXIS_MM = np.array([0.8, -0.5, 0])
_DIRECTIONS = 16
_SMALL = Optics()


class Scene(Struct, frozen=True, tag=SIMULATED_MARK):
    heap: Heap
    angle_deg: float
    mat: Mat


def projection(angle_deg: float, optics: Optics = _SMALL) -> NDArray[np.float64]:
    """3 × 4, from the mat's frame in mm to pixels, without the lens's distortion."""
    axes, eye = _pose(angle_deg)
    return np.asarray(optics.lens @ np.column_stack([axes, -axes @ eye]))


def scene_of(jpeg: bytes) -> Scene | None:
    start = jpeg.find(b'{"type":"' + SIMULATED_MARK.encode(), 4, 4096)
    if start < 0 or jpeg[-2:] != b"\xff\xd9":
        return None
    return msgspec.json.decode(
        jpeg[start : start - 2 + int.from_bytes(jpeg[start - 2 : start])], type=Scene
    )


class Studio:
    """One heap on one mat. Threads may take photos side by side."""

    def __init__(self, heap: Heap, optics: Optics = _SMALL, mat: Mat | None = None) -> None:
        import cv2

        from surfgrade.simulators import rays

        self._heap, self._optics, self._rays = heap, optics, rays_of(optics)
        self._mat = mat or standard_mat()
        pixel_mm = optics.focus_mm / optics.lens[0, 0]
        axis = _axis(HALF_WIDTH_MM, max(0.7 * pixel_mm, 0.05))
        heights = heap.heights_mm(axis, axis)
        sheet, sheet_half_mm = _sheet(self._mat, max(pixel_mm / 2, 0.04))
        grain, contrast = _grain(heap.seed, pixel_mm)
        self._stage = rays.Stage(
            heights=heights,
            ceilings=_ceilings(heights, rays.CLEARANCES_MM),
            stains=_stains(heap, axis),
            half_mm=HALF_WIDTH_MM,
            sheet=sheet,
            sheet_half_mm=sheet_half_mm,
            grain=grain,
            grain_mm=max(_GRAIN_MM, pixel_mm),
            contrast=contrast,
        )
        wide = (_axis(sheet_half_mm, max(0.2, 2 * pixel_mm)) - axis[0]) / (axis[1] - axis[0])
        ground = cv2.remap(heights, *np.meshgrid(wide, wide), cv2.INTER_LINEAR)
        slopes = np.zeros((_DIRECTIONS, *ground.shape), np.float32)
        rays.horizons(ground, sheet_half_mm, slopes)
        self._skyline_deg = np.degrees(np.arctan(slopes))
        # Half of the sky that the powder hides, it gives back as its own glow.
        self._ambient = _AMBIENT * (0.5 + 0.5 * np.mean(1 / (1 + slopes**2), axis=0))

    def photo(self, angle_deg: float) -> bytes:
        """A JPEG, with the motor at that angle."""
        from PIL import ExifTags, Image

        exif = Image.Exif()
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLength] = float(ENGRAVED_FOCAL_MM)
        comment = msgspec.json.encode(Scene(self._heap, angle_deg, self._mat))
        Image.fromarray(self.picture(angle_deg)).save(
            file := io.BytesIO(), "JPEG", quality=95, exif=exif, comment=comment
        )
        return file.getvalue()

    def picture(self, angle_deg: float) -> NDArray[np.uint8]:
        """[row, column, rgb]"""
        from surfgrade.simulators.rays import cast

        axes, eye = _pose(angle_deg)
        seen = np.empty((3, *self._optics.shape), np.float32)
        cast(self._stage, eye, axes, self._rays, *self._lights(_plate_deg(angle_deg)), seen)
        everything, powder = self._optics.defocused(seen[:2], seen[2])
        rng = np.random.default_rng([self._heap.seed, round(1e3 * (angle_deg % 3600))])
        channels = (everything + np.float32(share - 1) * powder for share in self._heap.reflectance)
        return np.stack([self._optics.recorded(each, rng) for each in channels], axis=-1)

    def _lights(self, plate_deg: float) -> tuple[Field, Field]:
        azimuths, elevations, strengths = (_LAMPS - [plate_deg, 0, 0]).T
        lit = []
        for place, elevation in zip(azimuths / 360 * _DIRECTIONS, elevations, strict=True):
            first, second = (self._skyline_deg[int(place // 1 + n) % _DIRECTIONS] for n in (0, 1))
            skyline = first + float(place % 1) * (second - first)
            lit.append(np.clip(0.5 + (float(elevation) - skyline) / (2 * _LAMP_RADIUS_DEG), 0, 1))
        around, up = np.radians(azimuths), np.radians(elevations)
        towards = np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)
        return np.column_stack(towards) * strengths[:, None], np.stack([*lit, self._ambient])


def _plate_deg(motor_deg: float) -> float:
    """Belt and gears make the plate miss the motor's angle by a quarter of a degree or so."""
    turn = np.radians(motor_deg)
    return motor_deg + 0.2 * float(np.sin(turn + 1) + np.sin(19 * turn))


def _pose(angle_deg: float) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The camera's axes and place in the mat's frame."""
    plate = np.radians(_plate_deg(angle_deg))
    cos, sin = np.cos(plate), np.sin(plate)
    turn = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    return camera_axes() @ turn, EYE_MM @ turn - _MAT_OFF_AXIS_MM


def _axis(half_mm: float, pitch_mm: float) -> Field:
    return np.linspace(-half_mm, half_mm, round(2 * half_mm / pitch_mm) + 1, dtype=np.float32)


def _ceilings(heights: Field, clearances_mm: tuple[float, ...]) -> Field:
    from scipy.ndimage import maximum_filter

    pitch_mm = 2 * HALF_WIDTH_MM / (len(heights) - 1)
    picked = np.rint(np.linspace(0, len(heights) - 1, 441)).astype(int)
    reaches = (int((mm + HALF_WIDTH_MM / 440) / pitch_mm) + 2 for mm in clearances_mm)
    return np.array([maximum_filter(heights, 2 * n + 1)[np.ix_(picked, picked)] for n in reaches])


def _stains(heap: Heap, axis: Field) -> Field:
    stains = np.ones((len(axis), len(axis)), np.float32)
    for x, y, radius in heap.specks_mm():
        rows, columns = (slice(*np.searchsorted(axis, [at - 1, at + 1])) for at in (y, x))
        stains[rows, columns][np.hypot(axis[rows, None] - y, axis[columns] - x) < radius] = 0.15
    return stains


def _grain(seed: int, pixel_mm: float) -> tuple[Field, float]:
    """A large pixel averages many grains, so it gets a coarser and fainter pattern."""
    from scipy.ndimage import gaussian_filter

    from surfgrade.simulators.rays import GRAIN_SIDE

    white = np.random.default_rng([seed, 5]).standard_normal((GRAIN_SIDE,) * 3, np.float32)
    grain = gaussian_filter(white, 0.7, mode="wrap")
    return grain / grain.std(), _GRAIN_CONTRAST * min(1, _GRAIN_MM / pixel_mm) ** 0.5


def _sheet(mat: Mat, pitch_mm: float) -> tuple[Field, float]:
    """A round print on a black table, and its half width."""
    import cv2

    radius_mm = float(np.linalg.norm(mat.corners_mm, axis=-1).max()) + 4
    axis = _axis(half_mm := max(radius_mm, HALF_WIDTH_MM) + 1, pitch_mm)
    pitch_mm = 2 * half_mm / (len(axis) - 1)
    paper = np.clip((radius_mm - np.hypot(axis[:, None], axis)) / pitch_mm, 0, 1)
    sheet = (_TABLE + (PAPER - _TABLE) * paper).astype(np.float32)
    for corners, white in zip((mat.corners_mm + half_mm) / pitch_mm, mat.patterns(), strict=True):
        low = corners.min(axis=0).astype(int) - 3
        size = corners.max(axis=0).astype(int) + 4 - low
        side = len(white) * (per_cell := int(4 * size.max() / len(white)))
        square = np.array([[0, 0], [side, 0], [side, side], [0, side]]) - 0.5
        places = 4 * (corners - low) + 1.5  # drawn four times finer, then averaged
        onto = cv2.getPerspectiveTransform(square.astype(np.float32), places.astype(np.float32))
        ink = np.kron(~white, np.ones((per_cell, per_cell), np.float32))
        ink = cv2.resize(
            cv2.warpPerspective(ink, onto, 4 * size), size, interpolation=cv2.INTER_AREA
        )
        sheet[low[1] : low[1] + size[1], low[0] : low[0] + size[0]] -= (PAPER - _INK) * ink
    return sheet, half_mm
