"""What each photo shows at the points of a terrain."""

import math

import cv2
import numpy as np

from surfgrade.analysis.kernel import kernel
from surfgrade.analysis.photos.reconstruction.kernels import Pictures, Singles, Weights, f4, u4
from surfgrade.analysis.photos.reconstruction.shading.terrain import DIRECTIONS, Terrain
from surfgrade.analysis.photos.reconstruction.views import Views, blurred

_LEAST_PIXELS_PER_PITCH = 1.4
_BLUR_PITCHES = 0.35
_OWN_BLUR_VARIANCE = 1 / 12 + 1 / 6  # of averaging and of interpolating, in pixels²
# sRGB's light is proportional to (code + 14) ** 2.4.
_SRGB_OFFSET = 14
_SRGB_EXPONENT = 2.4
_LEAST_COSINE = 0.25  # of the most oblique view that counts
_LEAST_CLEARANCE = 0.05  # of the camera above the horizon, as a difference of sines


def log_pictures(views: Views, around_mm: Singles, pitch_mm: float) -> Pictures:
    """The logarithm of each photo's light around those points, with no detail below the pitch."""
    pitch_px = pitch_mm / views.pixel_mm(around_mm)
    step = max(1, int(pitch_px / _LEAST_PIXELS_PER_PITCH))
    corners_px, size = views.windows(around_mm, step, margin_px=12 * pitch_px)
    sigma = math.sqrt(max((_BLUR_PITCHES * pitch_px / step) ** 2 - _OWN_BLUR_VARIANCE, 0.01))
    pixels = np.empty((len(views), *size[::-1]), np.float32)

    def convert(view: int) -> None:
        codes = blurred(views.cut_out(view, corners_px[view], size, step), sigma)
        cv2.log(cv2.add(codes, _SRGB_OFFSET), pixels[view])
        pixels[view] *= _SRGB_EXPONENT

    views.for_each(convert)
    return views.pictures(pixels, step, corners_px)


@kernel
def sample(
    terrain: Terrain,
    pictures: Pictures,
    view: int,
    azimuth: float,
    values: Singles,
    by_height: Singles,
    weights: Weights,
) -> None:
    """Fills the picture's `values`, their change per mm of height, and how well each is seen."""
    xx, xy, xz, xt, yx, yy, yz, yt, zx, zy, zz, zt, eye_x, eye_y, eye_z = pictures.poses[view]
    focal, u0, v0, k1, k2 = pictures.lenses[view]
    picture_rows, picture_columns = pictures.pixels.shape[1:]
    pixels = pictures.pixels[view].ravel()
    last_u = f4(picture_columns - 1.01)
    last_v = f4(picture_rows - 1.01)
    of_after = f4(azimuth % 1 / 255)
    of_before = f4(1 / 255) - of_after
    places = np.empty(len(terrain.x_mm), u4)
    fraction_u, fraction_v, u_per_mm, v_per_mm = np.empty((4, len(places)), f4)
    for row in range(len(terrain.y_mm)):
        first, end = terrain.spans[row]
        x = terrain.x_mm[first:end]
        y = terrain.y_mm[row]
        z = terrain.heights_mm[row, first:end]
        slope_x = terrain.smooth_slopes[0, row, first:end]
        slope_y = terrain.smooth_slopes[1, row, first:end]
        before = terrain.horizons[int(azimuth) % DIRECTIONS, row, first:end]
        after = terrain.horizons[(int(azimuth) + 1) % DIRECTIONS, row, first:end]
        weight = weights[row, first:end]
        for n in range(len(x)):
            dx = eye_x - x[n]
            dy = eye_y - y
            dz = eye_z - z[n]
            per_distance = f4(1) / math.sqrt(dx * dx + dy * dy + dz * dz)
            area = math.sqrt(f4(1) + slope_x[n] * slope_x[n] + slope_y[n] * slope_y[n])
            cosine = (dz - dx * slope_x[n] - dy * slope_y[n]) * per_distance / area
            clearance = dz * per_distance - of_before * f4(before[n]) - of_after * f4(after[n])
            facing = min(max((cosine - f4(_LEAST_COSINE)) * f4(2.5), f4(0)), f4(1))
            clear = min(max((clearance - f4(_LEAST_CLEARANCE)) * f4(6), f4(0)), f4(1))
            weight[n] = np.int32(f4(255) * facing * clear)
        for n in range(len(x)):
            per_depth = f4(1) / max(zx * x[n] + zy * y + zz * z[n] + zt, f4(1e-3))
            right = (xx * x[n] + xy * y + xz * z[n] + xt) * per_depth
            down = (yx * x[n] + yy * y + yz * z[n] + yt) * per_depth
            radius2 = right * right + down * down
            scale = focal * (f4(1) + radius2 * (k1 + k2 * radius2))
            fraction_u[n] = scale * right + u0
            fraction_v[n] = scale * down + v0
            u_per_mm[n] = scale * per_depth * (xz - right * zz)
            v_per_mm[n] = scale * per_depth * (yz - down * zz)
        for n in range(len(x)):
            u = fraction_u[n]
            v = fraction_v[n]
            is_inside = (u > 0) & (v > 0) & (u < last_u) & (v < last_v)
            u = u if is_inside else f4(0)
            v = v if is_inside else f4(0)
            weight[n] = weight[n] if is_inside else 0
            places[n] = np.int32(v) * np.int32(picture_columns) + np.int32(u)
            fraction_u[n] = u - f4(np.int32(u))
            fraction_v[n] = v - f4(np.int32(v))
        value = values[row, first:end]
        change = by_height[row, first:end]
        for n in range(len(x)):
            if weight[n]:
                above = np.uint64(places[n])
                below = above + np.uint64(picture_columns)
                upper_rise = pixels[above + np.uint64(1)] - pixels[above]
                lower_rise = pixels[below + np.uint64(1)] - pixels[below]
                upper = pixels[above] + fraction_u[n] * upper_rise
                by_v = pixels[below] + fraction_u[n] * lower_rise - upper
                by_u = upper_rise + fraction_v[n] * (lower_rise - upper_rise)
                value[n] = upper + fraction_v[n] * by_v
                change[n] = by_u * u_per_mm[n] + by_v * v_per_mm[n]
            else:
                value[n] = 0
                change[n] = 0
