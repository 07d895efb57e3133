"""The paper's camera: a D810 with a 60 mm lens, 31 cm from the axis and 28 cm above the table."""

from typing import TYPE_CHECKING, Self

import numpy as np
from msgspec import Struct, structs
from numpy.typing import NDArray

from surfgrade.lazy import lazy_module
from surfgrade.simulators.noise import Field

if TYPE_CHECKING:
    import cv2

    from surfgrade.simulators import rays
else:
    cv2 = lazy_module("cv2")
    rays = lazy_module("surfgrade.simulators.rays")

SENSOR_MM = 35.9
ENGRAVED_FOCAL_MM = 60
AIM_MM = np.array([6.0, 2, 8])  # the point in the middle of its picture
_GREEN_WAVELENGTH_MM = 550e-6
_FULL_WELL = 20_000  # electrons, in a pixel of a photo 3690 wide
_BLUR_STEPS = 6
_BAND_ROWS = 160


class Optics(Struct, frozen=True, omit_defaults=True):
    """The camera's lens and sensor, and the flaws that they give a picture."""

    width_px: int = 900  # 3690 is a D810 at half size, 9 MP
    focal_mm: float = 66.0  # focused this close, a lens is longer than its engraving says
    f_number: float = 16.0
    focus_mm: float = 392.0
    barrel: float = -0.08  # k1 of OpenCV's model
    off_centre: tuple[float, float] = (0.0, 0.0)  # of the principal point, in picture widths
    exposure: float = 0.68  # of full scale, for a perfect white lying flat
    shake_px: int = 0
    eye_mm: tuple[float, float, float] = (310.0, 0.0, 280.0)  # where the camera stands

    def moved(self, distance: float = 1.0, elevation_deg: float | None = None) -> Self:
        """This camera at a multiple of its distance or at another elevation, focused again."""
        x, y, z = self.eye_mm
        up = np.arctan2(z, np.hypot(x, y)) if elevation_deg is None else np.radians(elevation_deg)
        before_mm = float(np.linalg.norm(self.eye_mm))
        after_mm = distance * before_mm
        eye_mm = (float(after_mm * np.cos(up)), 0.0, float(after_mm * np.sin(up)))
        return structs.replace(self, eye_mm=eye_mm, focus_mm=self.focus_mm + after_mm - before_mm)

    @property
    def pixel_mm(self) -> float:
        """The size of a pixel on what is in focus."""
        return float(self.focus_mm / self.lens[0, 0])

    @property
    def axes(self) -> NDArray[np.float64]:
        """The camera's directions right, down and forward, as rows."""
        forward = AIM_MM - self.eye_mm
        forward /= np.linalg.norm(forward)
        right = np.cross(forward, [0.01, 0.01, 1])  # no tripod is quite level
        right /= np.linalg.norm(right)
        return np.array([right, np.cross(forward, right), forward])

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and columns of a picture."""
        return round(self.width_px * 2464 / 3690), self.width_px

    @property
    def lens(self) -> NDArray[np.float64]:
        """The camera matrix, in pixels and in OpenCV's convention."""
        focal_px = self.focal_mm / SENSOR_MM * self.width_px
        x, y = (np.array(self.shape[::-1]) - 1) / 2 + np.multiply(self.off_centre, self.width_px)
        return np.array([[focal_px, 0, x], [0, focal_px, y], [0, 0, 1]])

    def defocused(self, layers: Field, depth_mm: Field) -> Field:
        """Blur the layers of a picture by defocus, diffraction and shake."""
        aperture_px = self.lens[0, 0] * ENGRAVED_FOCAL_MM / self.f_number
        circle_px = np.reciprocal(depth_mm)
        circle_px -= 1 / self.focus_mm
        np.abs(circle_px, out=circle_px)
        circle_px *= np.float32(aperture_px)
        airy_px = 0.42 * _GREEN_WAVELENGTH_MM * self.f_number / SENSOR_MM * self.width_px
        step_px = float(circle_px.max()) / (_BLUR_STEPS - 1)
        circle_px /= step_px
        # The depth is blurred too, since a point spreads over its neighbours.
        steps = cv2.GaussianBlur(circle_px, (0, 0), max(1, step_px / 2), dst=circle_px)
        sigmas_px = np.sqrt((np.arange(_BLUR_STEPS) * step_px / 4) ** 2 + airy_px**2 + 0.3**2)
        result = np.zeros(layers.shape, np.float32)
        for top in range(0, len(steps), _BAND_ROWS):
            _blur_band(layers, slice(top, top + _BAND_ROWS), steps, sigmas_px, result)
        if self.shake_px:
            result = np.stack([cv2.blur(layer, (self.shake_px, 1)) for layer in result])
        return result

    def recorded(
        self, radiance: Field, rng: np.random.Generator, codes: "rays.Codes"
    ) -> "rays.Codes":
        """One colour as the sensor records it, with noise. `codes` are those of 2¹⁶ levels."""
        well = _FULL_WELL * max(1.0, 3690 / self.width_px) ** 2
        noise = rng.standard_normal(radiance.shape, np.float32)
        return rays.expose(radiance, noise, float(self.exposure), well, codes)


def _blur_band(
    layers: Field, band: slice, steps: Field, sigmas_px: NDArray[np.float64], result: Field
) -> None:
    """Blend the blurs that a band of rows needs. They are few, since its depths are alike."""
    first = int(steps[band].min())
    last = min(int(steps[band].max()) + 1, len(sigmas_px) - 1)
    for step in range(first, last + 1):
        share = np.maximum(1 - np.abs(steps[band] - step), 0)
        margin = int(4 * sigmas_px[step]) + 2
        top = max(band.start - margin, 0)
        for layer, total in zip(layers, result, strict=True):
            sharp = layer[top : band.stop + margin]
            if sharp.any():
                blurred = cv2.GaussianBlur(sharp, (0, 0), sigmas_px[step])
                cv2.accumulateProduct(blurred[band.start - top :][: len(share)], share, total[band])


def rays_of(optics: Optics) -> Field:
    """The direction in which each pixel looks, as [row, column, xy] at unit depth."""
    lens = optics.lens.astype(np.float32)
    focal_px = lens[0, 0]
    rows, columns = optics.shape
    across = (np.arange(columns, dtype=np.float32) - lens[0, 2]) / focal_px
    down = (np.arange(rows, dtype=np.float32) - lens[1, 2]) / focal_px
    seen = np.stack(np.meshgrid(across, down), axis=-1)
    squared = seen[..., 0] ** 2 + seen[..., 1] ** 2
    factor = np.ones_like(squared)
    for _ in range(6):  # undo the distortion by iteration
        factor = 1 / (1 + optics.barrel * squared * factor**2)
    return np.asarray(seen * factor[..., None])
