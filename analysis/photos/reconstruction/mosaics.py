"""Halving a raw photo: each square of red, green, green and blue sensor pixels becomes one pixel.

The result is that of LibRaw's own processing at half size, to within one code. LibRaw makes five
passes over the picture for it, and this makes one.
"""

from typing import NamedTuple

import numpy as np
import rawpy
from numpy.typing import NDArray

from surfgrade.analysis.kernel import kernel

_LEVELS = 1 << 16  # of linear light
_RED_GREEN_BLUE_GREEN = [0, 1, 2, 3]  # LibRaw's numbers for the four filters
_SRGB_TO_XYZ = np.array(
    [[0.412456, 0.357576, 0.180438], [0.212673, 0.715152, 0.072175], [0.019334, 0.119192, 0.950304]]
)

_LIGHT = np.arange(_LEVELS) / _LEVELS
_CODED = np.where(_LIGHT < 0.0031308, 12.92 * _LIGHT, 1.055 * _LIGHT ** (1 / 2.4) - 0.055)
_SRGB_CODES = (256 * _CODED).astype(np.uint8)


class Sensor(NamedTuple):
    """How a sensor's values become linear sRGB. The first three have an entry for each filter."""

    starts: NDArray[np.int64]  # the row and column of the filter's first pixel
    blacks: NDArray[np.float32]
    gains: NDArray[np.float32]  # with the white balance, from values to levels of light
    to_srgb: NDArray[np.float32]  # from the camera's red, green and blue


def halved(raw: rawpy.RawPy) -> NDArray[np.uint8] | None:
    """[row, column, rgb] in sRGB. None unless the file has a Bayer mosaic of known colours."""
    sensor = _sensor_of(raw)
    if sensor is None:
        return None
    rgb = np.empty((raw.sizes.height // 2, raw.sizes.width // 2, 3), np.uint8)
    _develop(raw.raw_image, sensor, _SRGB_CODES, rgb)
    return rgb


def warm_up() -> None:
    """Runs the kernel once."""
    ones = np.ones(4, np.float32)
    sensor = Sensor(np.zeros((4, 2), np.int64), ones, ones, np.eye(3, dtype=np.float32))
    _develop(np.zeros((2, 2), np.uint16), sensor, _SRGB_CODES, np.empty((1, 1, 3), np.uint8))


def _sensor_of(raw: rawpy.RawPy) -> Sensor | None:
    pattern = raw.raw_pattern
    if pattern is None or raw.color_desc != b"RGBG" or raw.sizes.pixel_aspect != 1:
        return None
    if sorted(pattern.flat) != _RED_GREEN_BLUE_GREEN or not raw.raw_image.flags.c_contiguous:
        return None
    to_srgb = _to_srgb(raw)
    balance = np.array(raw.camera_whitebalance)
    balance[3] = balance[3] or balance[1]
    blacks = np.array(raw.black_level_per_channel, np.float32)
    span = raw.white_level - blacks.min()
    if to_srgb is None or balance.min() <= 0 or span <= 0:
        return None
    margins = np.array([raw.sizes.top_margin, raw.sizes.left_margin])
    places = np.array([np.argwhere(pattern == colour)[0] for colour in _RED_GREEN_BLUE_GREEN])
    gains = balance / balance.min() * (_LEVELS - 1) / span
    return Sensor(
        starts=margins + (places - margins) % 2,
        blacks=blacks,
        gains=gains.astype(np.float32),
        to_srgb=np.ascontiguousarray(to_srgb, np.float32),
    )


def _to_srgb(raw: rawpy.RawPy) -> NDArray[np.floating] | None:
    """A DNG file has its own matrix. For other files, LibRaw has a table of cameras."""
    if raw.color_matrix.any():
        return np.asarray(raw.color_matrix[:, :3])
    if not raw.rgb_xyz_matrix.any():
        return None
    to_camera = raw.rgb_xyz_matrix[:3] @ _SRGB_TO_XYZ
    return np.linalg.inv(to_camera / to_camera.sum(axis=1, keepdims=True))  # White stays white.


@kernel
def _develop(
    mosaic: NDArray[np.uint16], sensor: Sensor, codes: NDArray[np.uint8], rgb: NDArray[np.uint8]
) -> None:
    """Each step runs over a whole row, so that all but the last become vector instructions."""
    width = rgb.shape[1]
    darkest = np.float32(0)
    brightest = np.float32(_LEVELS - 1)
    light = np.empty((4, width), np.float32)
    levels = np.empty(width, np.uint32)
    for row in range(len(rgb)):
        for colour in range(4):
            values = mosaic[sensor.starts[colour, 0] + 2 * row, sensor.starts[colour, 1] :]
            black = sensor.blacks[colour]
            gain = sensor.gains[colour]
            for n in range(width):
                level = (np.float32(values[2 * n]) - black) * gain
                light[colour, n] = min(max(level, darkest), brightest)
        for channel in range(3):
            red, green, blue = sensor.to_srgb[channel]
            green *= np.float32(0.5)
            for n in range(width):
                level = red * light[0, n] + green * (light[1, n] + light[3, n]) + blue * light[2, n]
                levels[n] = np.int32(min(max(level, darkest), brightest))
            for n in range(width):
                rgb[row, n, channel] = codes[levels[n]]
