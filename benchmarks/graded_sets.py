"""The simulated, labelled sets of benchmarks/grading.py. Each sample is measured once, and kept."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from scipy import ndimage

import surfgrade
from surfgrade.analysis.documents import load_json, save_json
from surfgrade.simulators.heaps import Heap
from surfgrade.simulators.noise import random_field, ring_density
from surfgrade.simulators.optics import Optics
from surfgrade.simulators.photos import Studio
from surfgrade.simulators.tiles import PITCH_UM, as_measured, tile_field, tile_surface

CLASS_EDGES = (0, 4, 9, 13, 14)  # of clumpiness; the classes adjoin, as a panel's do
HEAPS = 152


def kept(path, measure):
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        save_json(path, measure())
    return load_json(path, surfgrade.Measurement)


def clumpiness(number):
    return float(np.random.default_rng([6, number]).uniform(*CLASS_EDGES[number % 4 :][:2]))


def photographed(sample):
    """Through 12 photos and the built-in reconstruction."""
    studio = Studio(sample, Optics(720))
    with tempfile.TemporaryDirectory() as photos:
        for step in range(12):
            Path(photos, f"{step}.jpg").write_bytes(studio.photo(30 * step))
        return surfgrade.measure(photos, threads=1)


def heap(folder, number):
    """Of class `number` % 4."""
    sample = Heap(clumpiness(number), 60_000 + number)
    return kept(folder / "heaps" / f"{number}.json", partial(photographed, sample))


def tile(folder, grade, specimen, field):
    return kept(
        folder / "tiles" / f"{grade}-{specimen}-{field}.json",
        lambda: surfgrade.measure(tile_field(grade, specimen, field=field), threads=1),
    )


def foreign_heaps(folder):
    samples = {f"whole-{n}": Heap(n, n, "whole") for n in (0, 4, 9, 14)}
    samples |= {f"half-dose-{n}": Heap(n, n, volume_ml=80) for n in (2, 11)}
    samples |= {f"caked-{n}": Heap(n, n) for n in (24, 30)}
    return {
        name: kept(folder / "foreign" / f"{name}.json", partial(photographed, sample))
        for name, sample in samples.items()
    }


def readable(path):
    try:
        return min(surfgrade.info(path)["shape"]) >= 100
    except surfgrade.InputError:
        return False


def foreign_tiles(folder, shared):
    """All have a tile's size and sampling, and count as simulated: only their texture tells."""
    shape = 1024, 1024
    y, x = np.indices(shape) * PITCH_UM

    def waves(rng, length_um, rms_um, stretch=1):
        def amplitude(fy, fx):
            return np.sqrt(stretch * ring_density(np.hypot(fy, stretch * fx), length_um, rms_um))

        return random_field(rng, shape, PITCH_UM, amplitude)

    def craters(rng):
        return -2000 * ndimage.gaussian_filter(1.0 * (rng.random(shape) < 1e-4), 12)

    def coat(rng):
        return tile_surface(int(rng.integers(2, 11)), rng, shape)

    def public(path, rng):
        """A real surface, mirrored or cut to size, with a tile's Sq."""
        heights = surfgrade.read(path, pitch_um=1, unit="um").heights_um[:1024, :1024]
        heights = np.nan_to_num(heights - np.nanmean(heights))
        heights = np.pad(heights, [(0, 1024 - side) for side in heights.shape], "symmetric")
        return heights / heights.std()

    kinds = {
        "mirror": lambda rng: waves(rng, 3000, rng.uniform(0.005, 0.05)),
        "blasted": lambda rng: waves(rng, rng.uniform(40, 150), rng.uniform(0.3, 2)),
        "ground": lambda rng: waves(rng, rng.uniform(80, 600), rng.uniform(0.1, 1), 15),
        "turned": lambda rng: np.sin(np.hypot(y + 4e3, x) / rng.uniform(20, 120)) + coat(rng) / 4,
        "textured": lambda rng: coat(rng) + waves(rng, rng.uniform(200, 400), rng.uniform(1, 3)),
        "matt": lambda rng: coat(rng) + waves(rng, 40, rng.uniform(0.05, 0.2)),
        "cratered": lambda rng: coat(rng) + craters(rng),
        "brushed": lambda rng: coat(rng) + waves(rng, 500, rng.uniform(0.5, 1), 15),
    }
    makers = {f"{kind}-{n}": make for kind, make in kinds.items() for n in range(12)}
    files = (
        path for end in ("x3p", "datx", "sdf") for path in (shared / "surfaces").glob(f"*.{end}")
    )
    makers |= {path.name: partial(public, path) for path in sorted(files) if readable(path)}

    def measure(make, seed):
        rng = np.random.default_rng(seed)
        return surfgrade.measure(as_measured(np.float32(make(rng)), rng), threads=1)

    return {
        name: kept(folder / "foreign" / f"{name}.json", partial(measure, make, list(name.encode())))
        for name, make in makers.items()
    }
