"""The powder recipe, on shapes whose measures have a closed form."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import surfgrade
from surfgrade.analysis.surfaces import grid_triangles
from surfgrade.analysis.surfaces.raster import from_above
from surfgrade.simulators.heaps import Heap

PITCH_MM, RADIUS_MM = 0.125, 30
Y, X = np.mgrid[-38:38:PITCH_MM, -38:38:PITCH_MM]
OUT = np.hypot(X - 1.3, Y + 2.1)


def cone(repose_deg=38):
    return np.tan(np.radians(repose_deg)) * (RADIUS_MM - OUT)


def features(heights_mm):
    return surfgrade.measure(
        surfgrade.HeightMap(heights_mm * 1e3, (PITCH_MM * 1e3,) * 2), "powder"
    ).features


@settings(max_examples=8)
@given(st.floats(25, 55), st.floats(-0.02, 0.02), st.floats(-500, 500))
def test_a_cone_on_a_tilted_mat_at_any_height(repose_deg, tilt, offset_mm):
    found = features(np.maximum(cone(repose_deg), 0) + tilt * X + offset_mm)
    height_mm = RADIUS_MM * np.tan(np.radians(repose_deg))
    volume_ml = np.pi * RADIUS_MM**2 * height_mm / 3e3
    assert found["heap.repose_deg"] == pytest.approx(repose_deg, abs=0.02)
    assert found["heap.height_mm"] == pytest.approx(height_mm, abs=0.2)
    assert found["heap.volume_ml"] == pytest.approx(volume_ml, rel=1e-3)
    assert found["heap.density_g_ml"] is None
    assert found["heap.lump_count"] == found["heap.lump_d50_mm"] == 0
    assert found["WC.Sq"] < 0.5


def test_a_missing_mat_and_holes_leave_the_volume_as_it_is():
    is_seen = (cone() > 0.3) & (np.hypot(X % 9 - 4, Y % 9 - 4) > 1)
    found = features(np.where(is_seen, cone(), np.nan))
    assert found["heap.volume_ml"] == pytest.approx(np.pi * 9 * np.tan(np.radians(38)), rel=2e-3)


@pytest.mark.parametrize(("band", "short_mm", "long_mm"), [("WC", 1, 3), ("WD", 3, 10)])
def test_a_wave_on_the_flank_passes_each_band_by_the_gaussian_s_gain(band, short_mm, long_mm):
    wave_mm = (short_mm * long_mm) ** 0.5
    found = features(np.maximum(cone() + 0.05 * np.sin(2 * np.pi * X / wave_mm), 0))
    gain = 2 ** -((short_mm / wave_mm) ** 2) * (1 - 2 ** -((long_mm / wave_mm) ** 2))
    assert found[f"{band}.Sq"] == pytest.approx(50 / 2**0.5 * gain, rel=0.04)


def test_half_balls_are_counted_and_sized_and_do_not_steepen_the_cone():
    heights, diameters_mm = cone(), np.repeat([1.5, 3, 5], 6)
    for n, diameter in enumerate(diameters_mm):
        place = (9, 15, 22)[n // 6] * np.exp(1j * (np.pi / 3 * n + n // 6 / 2)) + 1.3 - 2.1j
        heights += np.sqrt(np.maximum(diameter**2 / 4 - abs(X + 1j * Y - place) ** 2, 0))
    found = features(np.maximum(heights, 0))
    assert [found[f"heap.{n}"] for n in ("lump_count", "lumps_over_2mm", "lumps_over_4mm")] == [
        18,
        12,
        6,
    ]
    assert [found[f"heap.lump_d{n}_mm"] for n in (10, 50, 90)] == pytest.approx(
        [1.5, 3, 5], rel=0.05
    )
    assert found["heap.repose_deg"] == pytest.approx(38, abs=0.05)


@pytest.mark.parametrize("clumpiness", [0.3, 12])
def test_a_tenth_of_the_triangles_gives_the_normal_metrics_within_3_percent(clumpiness):
    fine, coarse = (Heap(clumpiness, 7).scanned(132 / side) for side in (1871, 592))
    assert (len(fine.triangles), len(coarse.triangles)) == pytest.approx((7e6, 7e5), rel=0.01)
    expected = {n: v for n, v in surfgrade.measure(fine).features.items() if "normals" in n}
    found = surfgrade.measure(coarse).features
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=0.03)
    assert found["WB.Sq"] is None  # its points are too far apart for that band


@given(st.integers(0, 2**32 - 1))
def test_the_top_of_a_tangle_of_triangles_is_where_open3d_s_rays_meet_it(seed):
    import open3d

    rng, axis = np.random.default_rng(seed), np.linspace(-1, 1, 41)
    vertices, triangles = rng.normal(size=(30, 3)), np.arange(30, dtype="i4").reshape(-1, 3)
    scene = open3d.t.geometry.RaycastingScene()
    scene.add_triangles(vertices.astype("f4"), triangles.astype("u4"))
    x, y = np.meshgrid(axis, axis)
    rays = np.stack(np.broadcast_arrays(x, y, 10, 0, 0, -1), axis=-1).astype("f4")
    expected = 10 - scene.cast_rays(rays)["t_hit"].numpy()
    top = np.nan_to_num(from_above(vertices, triangles, axis, axis)[0], nan=-np.inf)
    assert np.isclose(top, expected, atol=1e-3).mean() > 0.999


def test_no_point_falls_between_triangles_even_on_their_edges():
    y, x = np.mgrid[0:3:0.3, 0:3:0.3]
    vertices, axis = np.stack([x, y, x + 2 * y], axis=-1).reshape(-1, 3), np.arange(28) / 10
    top = from_above(vertices, grid_triangles(*x.shape), axis, axis)[0]
    np.testing.assert_allclose(top, axis + 2 * axis[:, None], atol=1e-9)


def test_a_station_measures_by_its_model_s_copy_of_a_built_in_recipe(tmp_path, inprocess_station):
    (earlier := tmp_path / "powder.toml").write_text("[normals]\nedge_mm = 0.5\nfoot_mm = 2.0")
    for grade in "03":
        (tmp_path / "heaps" / grade).mkdir(parents=True)
        for seed in range(4):
            surfgrade.write(
                tmp_path / f"heaps/{grade}/{seed}.ply", Heap.of_class(grade, seed).scanned(0.4)
            )
    model = surfgrade.train(tmp_path / "heaps", tmp_path / "model.json", recipe=earlier)
    line = {"kind": "rig", "model": str(tmp_path / "model.json")}
    station = inprocess_station(lines={"heaps": line})
    station.run(1)
    recipe = station.parts.grader.recipe_for("heaps", None)
    assert surfgrade.measure(Heap.of_class("3", 9).scanned(0.4), recipe).recipe_digest == (
        model.recipe.digest
    )
    assert recipe.heap is None
