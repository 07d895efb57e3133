"""A plant's conditions for the other renderer, by other methods than the simulator uses.

Embree traces the shadows of three panels and of the sky. Light spreads through the powder by
Burley's diffusion profile, over straight distances in space. The mat is warped by a few dents. The
camera has a film-like shoulder, flare over the whole picture, and sharpens with a 3 × 3 kernel.
"""

import cv2
import numpy as np

COARSE = 3  # shadows and spread are worked out for every third point of the surface
WAVE_MM = 0.3
PROFILE_MM = 0.2  # Burley's d: light comes out 0.5 mm away on average
REACH = 7  # of the spread, in coarse cells
PANEL_MM = 70  # from a panel's middle to each of its four sample points, in both directions
SKY = 0.14
SKY_RAYS = 8


def wave_mm(rng, y_mm, x_mm, corners_mm):
    """The mat's heights above the plane that fits the markers' corners."""
    dents = rng.uniform([0, 0, 18, -1], [y_mm[-1], x_mm[-1], 45, 1], (12, 4)).astype("f4")
    wave = np.zeros((len(y_mm), len(x_mm)), "f4")
    for y, x, width, depth in dents:
        down = np.exp(-0.5 * ((y_mm - y) / width) ** 2)
        across = np.exp(-0.5 * ((x_mm - x) / width) ** 2)
        wave += np.outer(depth * down, across)
    x, y = corners_mm.T
    at_corners = wave[np.searchsorted(y_mm, y), np.searchsorted(x_mm, x)]
    plane = np.linalg.lstsq(np.column_stack([x, y, np.ones_like(x)]), at_corners)[0].astype("f4")
    wave -= plane[0] * x_mm + plane[1] * y_mm[:, None] + plane[2]
    return wave * (WAVE_MM / np.ptp(wave))


def add_crumbs(rng, powder_mm, pitch_mm):
    """Drop flat crumbs on the bare mat and its markers."""
    for _ in range(90):
        radius = rng.uniform(0.4, 1.8)
        reach = int(radius / pitch_mm) + 1
        row, column = (rng.integers(reach, side - reach - 1) for side in powder_mm.shape)
        window = powder_mm[row - reach : row + reach + 1, column - reach : column + reach + 1]
        y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1] * pitch_mm
        if not window.any():
            window += 0.9 * np.sqrt(np.maximum(radius**2 - x**2 - 1.5 * y**2, 0))


def dusty(sheet, patches, specks):
    """The print under dust. `patches` and `specks` are a coarse and a fine noise."""
    cover = np.clip(0.06 + 0.04 * patches + 2 * np.maximum(specks + 0.4 * patches - 2, 0), 0, 1)
    return sheet + cover * (0.75 - sheet)


class Light:
    """Three panels, one of them three times as strong as the others, and a dim sky."""

    def __init__(self, rng, scene, points, normals, is_powder, plain_spread=None):
        """`points` and `normals` are [y, x, xyz] on the fine grid.

        `plain_spread` replaces Burley's profile by a Gaussian blur as seen from above. It is that
        blur's standard deviation in mm, and the share of the light that is not blurred.
        """
        self.plain_spread = plain_spread
        self.scene = scene
        self.normals = normals
        self.is_powder = is_powder
        self.points = np.ascontiguousarray(points[1::COARSE, 1::COARSE])
        self.coarse_normals = cv2.blur(normals, (COARSE, COARSE))[1::COARSE, 1::COARSE]
        self.origins = self.points + 0.04 * self.coarse_normals
        self.middle = self.points.mean(axis=(0, 1), dtype="f8") * [1, 1, 0]
        # Each of four neighbouring points looks at another corner of a panel, or part of the sky.
        rows, columns = np.indices(self.points.shape[:2])
        self.quarter = 2 * (rows % 2) + columns % 2
        azimuths = rng.uniform(0, 2 * np.pi) + np.array([0, 2.2, 4.1])
        elevations = np.radians(rng.uniform(36, 58, 3))
        self.panels = list(zip(azimuths, elevations, (0.6, 0.2, 0.2), strict=True))
        self.distance_mm = rng.uniform(600, 900)
        self.sky = self.enlarged(self.sky_light())
        if not plain_spread:
            self.prepare_spread(is_powder[1::COARSE, 1::COARSE])

    def at(self, turn):
        """The light that leaves each point of a white surface, with the camera at that azimuth."""
        flux = np.zeros_like(self.points)
        for azimuth, elevation, strength in self.panels:
            towards = direction(turn + azimuth, elevation)
            sideways = direction(turn + azimuth + np.pi / 2, 0)
            upwards = np.cross(towards, sideways)
            corners = np.array([a * sideways + b * upwards for a in (-1, 1) for b in (-1, 1)])
            to_panel = (self.middle + self.distance_mm * towards).astype("f4") - self.points
            seen = self.seen(to_panel + (PANEL_MM * corners).astype("f4")[self.quarter])
            squared = np.einsum("yxk,yxk->yx", to_panel, to_panel)
            falloff = np.float32(strength * self.distance_mm**2) / (squared * np.sqrt(squared))
            flux += to_panel * (averaged(seen) * falloff)[..., None]
        falling = np.einsum("yxk,yxk->yx", self.enlarged(flux), self.normals)
        spread = self.blurred if self.plain_spread else self.spread
        return spread(np.maximum(falling, 0) + self.sky)

    def blurred(self, falling):
        sigma_mm, direct_share = self.plain_spread
        pitch_mm = (self.points[0, 1, 0] - self.points[0, 0, 0]) / COARSE
        soft = cv2.GaussianBlur(falling, (0, 0), sigma_mm / pitch_mm)
        return np.where(self.is_powder, soft + direct_share * (falling - soft), falling)

    def seen(self, ways):
        """1 where a ray from the surface meets nothing, and else 0."""
        faces_it = np.einsum("yxk,yxk->yx", ways, self.coarse_normals) > 0
        is_blocked = self.scene.test_occlusions(np.dstack([self.origins, ways])).numpy()
        return (faces_it & ~is_blocked).astype("f4")

    def sky_light(self):
        """The sky's light. What hides the sky is white too, and gives 60% as much."""
        numbers = np.arange(4 * SKY_RAYS)
        spiral = direction(2.4 * numbers, np.arcsin((numbers + 0.5) / len(numbers))).T.astype("f4")
        open_share = np.zeros(self.quarter.shape, "f4")
        for four in spiral.reshape(-1, 4, 3):
            ways = four[self.quarter]
            cosine = np.einsum("yxk,yxk->yx", ways, self.coarse_normals)
            open_share += self.seen(ways) * cosine * (2 / SKY_RAYS)
        return SKY * (0.6 + 0.4 * averaged(open_share))

    def prepare_spread(self, is_powder):
        """Weigh each neighbour of each point of the heap by its area and its distance in space."""
        is_heap = cv2.morphologyEx(is_powder.astype("u1"), cv2.MORPH_OPEN, np.ones((31, 31), "u1"))
        left, top, width, height = cv2.boundingRect(is_heap)
        margin = 30
        self.box = (top - margin, left - margin, height + 2 * margin, width + 2 * margin)
        area = is_powder / np.maximum(self.coarse_normals[..., 2], 0.15)
        pitch_mm = self.points[0, 1, 0] - self.points[0, 0, 0]
        self.weights = {}
        for down, across in np.ndindex(2 * REACH + 1, 2 * REACH + 1):
            offset = (down - REACH, across - REACH)
            if np.hypot(*offset) <= REACH:
                apart = self.points[self.window(*offset)] - self.points[self.window()]
                # 0.28 pitches is the harmonic mean of the distances within a point's own cell.
                distance = np.maximum(np.linalg.norm(apart, axis=-1), 0.28 * pitch_mm)
                profile = np.exp(-distance / PROFILE_MM) + np.exp(-distance / (3 * PROFILE_MM))
                self.weights[offset] = profile / distance * area[self.window(*offset)]
        own = self.weights.pop((0, 0)) + 1e-9
        total = own + sum(self.weights.values())
        for weight in self.weights.values():
            weight /= total
        own_share = np.ones(is_powder.shape, "f4")
        own_share[self.window()] = own / total
        self.own_share = self.enlarged(own_share)

    def spread(self, falling):
        """A point's own cell keeps its fine detail, and its neighbours add their mean light."""
        coarse = cv2.blur(falling, (COARSE, COARSE))[1::COARSE, 1::COARSE].copy()
        gathered = np.zeros_like(coarse)
        for offset, weight in self.weights.items():
            cv2.accumulateProduct(coarse[self.window(*offset)], weight, gathered[self.window()])
        leaving = self.own_share * falling + self.enlarged(gathered)
        return np.where(self.is_powder, leaving, falling)

    def window(self, down=0, across=0):
        top, left, height, width = self.box
        return np.s_[top + down : top + down + height, left + across : left + across + width]

    def enlarged(self, coarse):
        rows, columns = self.is_powder.shape
        return cv2.resize(coarse, None, fx=COARSE, fy=COARSE)[:rows, :columns]


def direction(azimuth, elevation):
    level = np.cos(elevation)
    return np.array([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)])


def averaged(quarters):
    """The mean of the four kinds of point around each point."""
    taps = np.array([0.25, 0.5, 0.25], "f4")
    return cv2.sepFilter2D(quarters, -1, taps, taps)


def developed(rng, photo, rays_xy):
    """The codes that the camera makes of linear light. `rays_xy` are the pixels' x/z and y/z."""
    shake_px = np.abs(rng.normal(0, 0.4 * photo.shape[1] / 3680, 2)) + 0.01
    photo = cv2.GaussianBlur(photo, (7, 7), sigmaX=shake_px[0], sigmaY=shake_px[1])
    flare = cv2.GaussianBlur(cv2.resize(photo, (90, 60), interpolation=cv2.INTER_AREA), (0, 0), 5)
    photo = 0.95 * photo + 0.05 * cv2.resize(flare, photo.shape[::-1])
    photo *= rng.normal(0.65, 0.01) / (1 + rays_xy[..., 0] ** 2 + rays_xy[..., 1] ** 2) ** 3
    photo += np.sqrt(photo / 12_000 + 1e-7) * rng.standard_normal(photo.shape, "f4")
    photo = np.maximum(photo, 0)
    coded = 255 * (2 * photo / (photo + 1)) ** (1 / 1.8)
    return cv2.filter2D(coded, -1, np.array([[0, -1, 0], [-1, 8, -1], [0, -1, 0]], "f4") / 4)
