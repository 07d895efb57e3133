"""A cone is measured against its own base, whichever way its file holds it."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import surfgrade
from surfgrade.analysis.recipes import Heap, Normals, Recipe
from surfgrade.analysis.surfaces import grid_triangles

RECIPE = Recipe(normals=Normals(edge_mm=0.5), heap=Heap(pitch_mm=0.25))
RADIUS_MM = 20
REPOSE_DEG = 37
HEIGHT_MM = RADIUS_MM * np.tan(np.radians(REPOSE_DEG))
VOLUME_ML = np.pi * RADIUS_MM**2 * HEIGHT_MM / 3e3

# Each shape is the radius and height of its corners, from the apex outwards.
CONE = [(0, HEIGHT_MM), (RADIUS_MM, 0)]
SHAPES = {
    "no table": CONE,
    "closed underneath": [*CONE, (0, 0)],
    "narrow table": [*CONE, (21, 0)],
    "table": [*CONE, (35, 0)],
    "closed slab": [*CONE, (30, 0), (30, -10), (0, -10)],
    "plate on a table": [*CONE, (26, 0), (26, -4), (45, -4)],
}
TURNS_DEG = {
    "level": (0, 0, 0),
    "slightly tilted": (1, 0, 0),
    "tilted": (5, -3, 20),
    "on its flank": (REPOSE_DEG, 0, 0),
    "y up": (-90, 0, 0),
    "upside down": (180, 0, 0),
}


def revolved(corners, turn_deg=(0, 0, 0), offset_mm=(0, 0, 0), around_deg=360):
    corners = np.array(corners, float)
    along = np.append(0, np.cumsum(np.linalg.norm(np.diff(corners, axis=0), axis=1)))
    steps = np.union1d(along, np.arange(0, along[-1], 0.4))
    radius, z = (np.interp(steps, along, values)[:, None] for values in corners.T)
    angle = np.radians(np.linspace(0, around_deg, 361))
    points = np.stack(np.broadcast_arrays(radius * np.cos(angle), radius * np.sin(angle), z), -1)
    turned = Rotation.from_euler("xyz", turn_deg, degrees=True).apply(points.reshape(-1, 3))
    return surfgrade.Mesh(turned + offset_mm, grid_triangles(*points.shape[:2]), 1.0)


def assert_is_the_cone(surface):
    features = surfgrade.measure(surface, RECIPE).features
    assert features["heap.volume_ml"] == pytest.approx(VOLUME_ML, rel=0.005)
    assert features["heap.repose_deg"] == pytest.approx(REPOSE_DEG, abs=0.1)
    assert features["heap.height_mm"] == pytest.approx(HEIGHT_MM, abs=0.25)


@pytest.mark.parametrize("turn", TURNS_DEG)
@pytest.mark.parametrize("shape", SHAPES)
def test_the_usual_ways_to_lie(shape, turn):
    assert_is_the_cone(revolved(SHAPES[shape], TURNS_DEG[turn], offset_mm=(300, -40, 1.5)))


@settings(max_examples=10)
@given(
    st.sampled_from(list(SHAPES)),
    st.tuples(*[st.floats(-180, 180)] * 3),
    st.floats(1, 900),
    st.sampled_from([0, 0.5, 1]),
)
def test_any_turn_offset_unit_and_winding(shape, turn_deg, offset_mm, flipped_share):
    mesh = revolved(SHAPES[shape], turn_deg, (-offset_mm,) * 3)
    is_flipped = np.random.default_rng(0).random(len(mesh.triangles)) < flipped_share
    triangles = np.where(is_flipped[:, None], mesh.triangles[:, ::-1], mesh.triangles)
    assert_is_the_cone(surfgrade.Mesh(mesh.vertices / 1e3, triangles, unit_mm=1e3))


def test_stray_triangles_beneath_the_table_do_not_hide_it():
    mesh = revolved(SHAPES["table"], (120, 30, 0))
    strays = np.random.default_rng(0).normal(0, 40, (30, 1, 3)) + np.eye(3)
    vertices = np.concatenate([mesh.vertices, strays.reshape(-1, 3)])
    added = np.arange(len(mesh.vertices), len(vertices), dtype=np.int32).reshape(-1, 3)
    assert_is_the_cone(surfgrade.Mesh(vertices, np.concatenate([mesh.triangles, added]), 1.0))


@pytest.mark.parametrize("has_table", [True, False])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_height_map_that_is_tilted_or_inverted(sign, has_table):
    y, x = np.mgrid[-28:28:0.2, -28:28:0.25]
    tilt = np.radians(12)
    z = np.zeros_like(x)
    for _ in range(30):  # Each round moves z nearer to the tilted cone.
        cone = HEIGHT_MM * (1 - np.hypot(x * np.cos(tilt) + z * np.sin(tilt), y) / RADIUS_MM)
        z = (np.maximum(cone, 0) + x * np.sin(tilt)) / np.cos(tilt)
    if not has_table:
        z[cone < 0] = np.nan
    surface = surfgrade.HeightMap(1e3 * (sign * z + 7), (200, 250), stage_um=(5e3, -9e4))
    features = surfgrade.measure(surface, RECIPE).features
    # Without a table, the map ends up to one pitch short of the true rim.
    assert features["heap.volume_ml"] == pytest.approx(VOLUME_ML, rel=0.005 if has_table else 0.02)
    assert features["heap.repose_deg"] == pytest.approx(REPOSE_DEG, abs=0.1)


def torn_cone():
    y, x = np.mgrid[-28:28:0.25, -28:28:0.25]
    z = HEIGHT_MM * (1 - np.hypot(x, y) / RADIUS_MM)
    z[z < 4 + 4 * np.sin(3 * np.arctan2(y, x))] = np.nan
    return surfgrade.HeightMap(1e3 * z, (250, 250))


def ball():
    return revolved([(20 * np.sin(a), 20 * np.cos(a)) for a in np.linspace(0, np.pi, 40)])


@pytest.mark.parametrize("make", [torn_cone, ball])
def test_without_a_base_there_is_no_volume_and_no_grade(make):
    measured = surfgrade.measure(make(), RECIPE)
    assert measured.features["heap.volume_ml"] is None
    assert measured.features["heap.height_mm"] is None
    assert "no base was found" in measured.reason


def test_a_heap_with_a_side_cut_off_has_no_volume():
    y, x = np.mgrid[-28:28:0.25, -10:28:0.25]
    z = np.maximum(HEIGHT_MM * (1 - np.hypot(x, y) / RADIUS_MM), 0)
    features = surfgrade.measure(surfgrade.HeightMap(1e3 * z, (250, 250)), RECIPE).features
    assert features["heap.volume_ml"] is None
    assert features["heap.repose_deg"] == pytest.approx(REPOSE_DEG, abs=0.1)
