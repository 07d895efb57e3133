"""Photos that share no code and few choices with the simulator's, to catch a fit to its habits.

Embree casts the rays. The mat is a rectangle of ArUco markers with its origin in a corner.
Lumps are bumps added to the cone, grain is painted from above, one hard light rules,
and the lens is faster, noisier and pincushioned. There is no EXIF, and the names are shuffled.
In a plant, the light, the powder, the mat and the camera are those of `other_plant`.
"""

import json
from typing import NamedTuple

import cv2
import numpy as np
import open3d
import other_plant

PITCH_MM, WIDTH_MM, DEPTH_MM = 0.06, 190, 176
X_MM, Y_MM = (np.arange(0, side, PITCH_MM, dtype="f4") for side in (WIDTH_MM, DEPTH_MM))
AXIS_MM = np.array([93.0, 89.0, 0])


class Scene(NamedTuple):
    """One heap, and how it is photographed."""

    seed: int
    lumps: int
    is_plant: bool = True
    grain: float = 0  # of the colour; 0 is none
    fine_relief_mm: float = 0.02
    has_irregular_lumps: bool = False
    plain_spread: tuple[float, float] | None = None  # see other_plant.Light


def smooth_noise(rng, sigma_mm):
    step = max(1, int(sigma_mm / PITCH_MM / 2))
    noise = rng.standard_normal((len(Y_MM) // step, len(X_MM) // step), "f4")
    noise = cv2.GaussianBlur(noise, (0, 0), sigma_mm / PITCH_MM / step)
    return cv2.resize(noise / noise.std(), (len(X_MM), len(Y_MM)), interpolation=cv2.INTER_CUBIC)


def heap_mm(rng, scene):
    lumps = scene.lumps
    out = np.hypot(X_MM - 96, Y_MM[:, None] - 86)
    z = np.tan(np.radians(36 + lumps / 150)) * (56 - np.hypot(out, 2))
    z = z + 0.1 * smooth_noise(rng, 2) + scene.fine_relief_mm * smooth_noise(rng, 0.3)
    wobble = 1 + 0.2 * smooth_noise(rng, 0.8) if scene.has_irregular_lumps else None
    bumps = np.zeros_like(z)
    for _ in range(lumps):
        radius, place = rng.uniform(0.6, 3), 52 * rng.uniform() ** 0.5 * 1j ** rng.uniform(0, 4)
        x, y = 96 + place.real, 86 + place.imag
        rows, columns = (slice(int((c - 5) / PITCH_MM), int((c + 5) / PITCH_MM)) for c in (y, x))
        outward = ((X_MM[columns] - x) ** 2 + (Y_MM[rows, None] - y) ** 2) / radius**2
        power = 0.5  # a half ball; 1 is a paraboloid
        if scene.has_irregular_lumps:
            outward *= wobble[rows, columns]
            power = rng.uniform(0.5, 1)
        cap = rng.uniform(0.5, 1) * radius * np.maximum(1 - outward, 0) ** power
        bumps[rows, columns] = np.maximum(bumps[rows, columns], cap)
    return np.maximum(z + bumps, 0).astype("f4")


def printed_mat(folder):
    sheet = np.full((len(Y_MM), len(X_MM)), 0.8, "f4")
    codes, markers = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_5X5_100), []
    side, quiet = 7 * 36, 50
    spots = [(c, r) for c in range(6) for r in range(6) if c in (0, 5) or r in (0, 5)]
    for number, (c, r) in enumerate(spots, 30):
        j, i = 70 + 550 * c, 70 + 505 * r
        sheet[i - quiet : i + side + quiet, j - quiet : j + side + quiet] = 0.8
        tag = codes.generateImageMarker(number, side)[::-1]
        sheet[i : i + side, j : j + side] = np.where(tag, 0.8, 0.04)
        x0, y0, x1, y1 = ((n - 0.5) * PITCH_MM for n in (j, i, j + side, i + side))
        markers.append({"id": number, "corners_mm": [[x0, y1], [x1, y1], [x1, y0], [x0, y0]]})
    (folder / "mat.json").write_text(json.dumps({"dictionary": "DICT_5X5_100", "markers": markers}))
    return sheet


def shading(z, slopes, azimuth, elevation):
    light = np.array([np.cos(azimuth), np.sin(azimuth), np.tan(elevation)]) * np.cos(elevation)
    light = light.astype("f4")
    facing = (light[2] - light[0] * slopes[1] - light[1] * slopes[0]) * slopes[2]
    small, size = z[::3, ::3], (z.shape[1] // 3, z.shape[0] // 3)
    turn = cv2.getRotationMatrix2D(np.array(size) / 2, np.degrees(azimuth) + 180, 1)
    along = cv2.warpAffine(small, turn, size)
    along += np.arange(size[0], dtype="f4") * np.float32(3 * PITCH_MM * np.tan(elevation))
    lit = np.clip(1 - 4 * (np.maximum.accumulate(along, axis=1) - along), 0, 1)
    back = cv2.invertAffineTransform(turn) * 3
    return np.maximum(facing, 0) * cv2.warpAffine(lit, back, z.shape[::-1], borderValue=1)


def mat_wave_mm(folder, seed):
    """The heights of the bare mat in a set that was rendered with `plant`, on Y_MM by X_MM."""
    markers = json.loads((folder / "mat.json").read_text())["markers"]
    corners_mm = np.concatenate([marker["corners_mm"] for marker in markers])
    return other_plant.wave_mm(np.random.default_rng([seed, 1]), Y_MM, X_MM, corners_mm)


def powder_scene(points, is_powder):
    """Embree's triangles, wherever there is powder."""
    has_powder = is_powder[:-1, :-1] | is_powder[:-1, 1:] | is_powder[1:, 1:] | is_powder[1:, :-1]
    width = is_powder.shape[1]
    first = np.ravel_multi_index(np.nonzero(has_powder), is_powder.shape)
    quads = (first[:, None] + [0, 1, width + 1, width]).astype("u4")
    scene = open3d.t.geometry.RaycastingScene()
    scene.add_triangles(points.reshape(-1, 3), np.concatenate([quads[:, :3], quads[:, [0, 2, 3]]]))
    return scene


def places_at(eye, ways, depth):
    """Where rays are at a depth, in columns and rows of the ground."""
    return (eye[:2] + depth[..., None] * ways[..., :2]) / np.float32(PITCH_MM)


def mat_depth(eye, ways, wave):
    depth = -eye[2] / ways[..., 2]
    if wave is not None:
        for _ in range(2):  # the wave is so gentle that this is right to a tenth of a micrometre
            height = cv2.remap(wave, places_at(eye, ways, depth), None, cv2.INTER_LINEAR)
            depth = (height - eye[2]) / ways[..., 2]
    return depth


def defocused(sharp, depth, focal):
    circle = cv2.blur(np.abs(1 / depth - 1 / 400) * np.float32(focal * 60 / 11), (9, 9))
    step = 3 * sharp.shape[1] / 3680
    steps = np.minimum(circle / step, 8)
    photo = np.zeros_like(sharp)
    for n in range(9):
        reach = int(n * step / 2) + 2
        from_middle = np.hypot(*np.mgrid[-reach : reach + 1, -reach : reach + 1])
        disc = np.clip(n * step / 2 + 1 - from_middle, 0, 1)
        share = np.maximum(1 - np.abs(steps - n), 0)
        is_needed = np.pad(share.any(axis=1), 1)
        for first, last in np.flatnonzero(np.diff(is_needed)).reshape(-1, 2):
            top = max(first - reach, 0)
            blurred = cv2.filter2D(sharp[top : last + reach], -1, disc / disc.sum())
            photo[first:last] += share[first:last] * blurred[first - top : last - top]
    return photo


def render(folder, described, size=(3680, 2456), views=33):
    """Writes photos 11° apart, and mat.json. Returns the true heights, on Y_MM by X_MM."""
    folder.mkdir(parents=True)
    plant = described.is_plant
    rng = np.random.default_rng(described.seed)
    powder = heap_mm(rng, described)
    grain = 1 + described.grain * (0.015 * smooth_noise(rng, 0.08) + 0.01 * smooth_noise(rng, 0.3))
    sheet = printed_mat(folder)
    z = powder
    wave = None
    if plant:
        other_plant.add_crumbs(rng, powder, PITCH_MM)
        sheet = other_plant.dusty(sheet, smooth_noise(rng, 8), smooth_noise(rng, 0.1))
        wave = mat_wave_mm(folder, described.seed)
        z = powder + wave
    albedo = np.where(powder > 0, 0.85 * grain, sheet)
    slopes = np.gradient(z, PITCH_MM)
    slopes = [*slopes, 1 / np.sqrt(1 + slopes[0] ** 2 + slopes[1] ** 2)]
    points = np.dstack([*np.meshgrid(X_MM, Y_MM), z])
    scene = powder_scene(points, powder > 0)
    if plant:
        normals = np.dstack([-slopes[1] * slopes[2], -slopes[0] * slopes[2], slopes[2]])
        plant_light = other_plant.Light(
            rng, scene, points, normals, powder > 0, described.plain_spread
        )
    focal = size[0] * 60 / 35.9
    lens = np.array([[focal, 0, size[0] / 2], [0, focal, size[1] / 2], [0, 0, 1]])
    flat = cv2.initInverseRectificationMap(
        lens, np.array([0.06, -0.1, 0, 0]), None, np.eye(3), size, cv2.CV_32FC2
    )[0]
    flat = np.dstack([flat, np.ones(size[::-1], "f4")])
    for view, name in enumerate(rng.permutation(views)):
        turn = np.radians(-11 * view + rng.normal(0, 0.3))
        eye = AXIS_MM + np.array([320 * np.cos(turn), 320 * np.sin(turn), 270])
        ahead = AXIS_MM + np.array([0, 0, 15]) - eye
        ahead /= np.linalg.norm(ahead)
        right = np.array([-np.sin(turn), np.cos(turn), 0])
        ways = cv2.transform(flat, np.column_stack([right, np.cross(ahead, right), ahead]))
        eye = eye.astype("f4")
        hits = scene.cast_rays(np.dstack([np.broadcast_to(eye, ways.shape), ways]))
        depth = np.minimum(hits["t_hit"].numpy(), mat_depth(eye, ways, wave))
        if plant:
            light = plant_light.at(turn)
        else:
            light = 0.5 * shading(z, slopes, turn + 0.9, 0.8)
            light += 0.2 * shading(z, slopes, turn - 1.6, 1) + 0.15 * (1 + slopes[2])
        places = places_at(eye, ways, depth)
        sharp = cv2.remap(albedo * light, places, None, cv2.INTER_LINEAR, borderValue=0.02)
        photo = defocused(sharp, depth, focal)
        if plant:
            coded = other_plant.developed(rng, photo, flat)
        else:
            coded = 255 * photo ** (1 / 2.2) + 1.5 * rng.standard_normal(photo.shape, "f4")
        quality = [cv2.IMWRITE_JPEG_QUALITY, 88 if plant else 95]
        cv2.imwrite(str(folder / f"{name}.jpg"), np.clip(coded + 0.5, 0, 255).astype("u1"), quality)
    return z
