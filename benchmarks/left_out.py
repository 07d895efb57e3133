"""How well the real stone's surface predicts a photo that it was not made from.

    .venv/bin/python benchmarks/left_out.py ../shared/photos/stone-aruco

The surface is painted from the other photos, less those within 15° of the one to be predicted, and
projected into that one. Its pose comes from its markers alone. The score is the correlation of the
fine detail, without the stone's shading. The same surface, raised or lowered, shows how sharply the
score depends on the heights.
"""

import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter, map_coordinates

import surfgrade

SHIFTS_MM = (-2, -1, 0, 1, 2)


def predict(folder, left_out):
    """The score for each shift."""
    with tempfile.TemporaryDirectory() as others:
        for path in folder.iterdir():
            if path.name != left_out:
                Path(others, path.name).symlink_to(path.resolve())
        surface = surfgrade.reconstruct(others).surface
    z, pitch_mm = surface.heights_um.astype(float) / 1e3, surface.pitch_um[0] / 1e3
    y, x = (
        c / 1e3 + pitch_mm * (i - i.mean())
        for c, i in zip(surface.stage_um, np.indices(z.shape), strict=True)
    )
    along_y, along_x = np.gradient(z, pitch_mm)
    on = (z > 2) & np.isfinite(along_x + along_y)
    points = np.column_stack([x[on], y[on], z[on]])
    normals = np.column_stack([-along_x[on], -along_y[on], np.ones(on.sum())])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    whole = surfgrade.reconstruct(folder)
    focal, u, v, k1, k2 = whole.cameras.lens
    lens = np.array([[focal, 0, u], [0, focal, v], [0, 0, 1]]), np.array([k1, k2, 0, 0])
    seen, sights = {}, {}
    for name, pose in zip(whole.views, whole.cameras.poses, strict=True):
        axes, shift = pose[:, :3].copy(), pose[:, 3].copy()
        sight = -axes.T @ shift - points.mean(axis=0)
        sights[name] = sight / np.linalg.norm(sight)
        grey = cv2.imread(folder / name, cv2.IMREAD_GRAYSCALE).astype(float)
        detail = gaussian_filter(grey, 0.7) - gaussian_filter(grey, 3)
        places = (
            cv2.projectPoints(points + np.array([0, 0, up]), axes, shift, *lens)[0]
            for up in SHIFTS_MM
        )
        seen[name] = np.array([map_coordinates(detail, at[:, 0].T[::-1], order=1) for at in places])
    apart = [n for n, sight in sights.items() if sight @ sights[left_out] < np.cos(np.radians(15))]
    weights = np.array([np.maximum(normals @ sights[name] - 0.4, 1e-6) for name in apart])
    painted = np.einsum("vp,vsp->sp", weights / weights.sum(axis=0), [seen[name] for name in apart])
    facing = normals @ sights[left_out] > 0.5
    pairs = zip(SHIFTS_MM, painted[:, facing], seen[left_out][:, facing], strict=True)
    return {shift: float(np.corrcoef(a, b)[0, 1]) for shift, a, b in pairs}


if __name__ == "__main__":
    print("| left out | " + " | ".join(f"{shift:+} mm" for shift in SHIFTS_MM) + " |")
    for name in sorted(path.name for path in Path(sys.argv[1]).glob("*.jpg"))[3::6]:
        scores = predict(Path(sys.argv[1]), name).values()
        print(f"| {name} | " + " | ".join(f"{score:.2f}" for score in scores) + " |")
