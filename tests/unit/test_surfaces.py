"""Height maps and meshes that are built in Python."""

import numpy as np
import pytest

import surfgrade
from specimens import rough
from surfgrade.analysis.surfaces import grid_triangles


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("marker", ["mask", np.inf, -np.inf])
def test_masked_and_infinite_heights_are_missing_points(marker, dtype):
    heights = rough(0, (8, 10)).astype(dtype)
    expected = heights.copy()
    expected[2, :8] = np.nan
    heights[2, :8] = -9999 if marker == "mask" else marker
    given = np.ma.masked_equal(heights, -9999) if marker == "mask" else heights

    surface = surfgrade.HeightMap(given, (1, 1))

    assert type(surface.heights_um) is np.ndarray
    np.testing.assert_array_equal(surface.heights_um, expected, strict=True)
    assert surface.valid_fraction == pytest.approx(0.9)
    assert not np.isnan(heights).any()


def test_masked_vertices_and_triangles_are_left_out_of_a_mesh():
    y, x = np.indices((3, 3)).reshape(2, -1)
    vertices = np.column_stack([x, y, x * y]).astype(float)
    triangles = grid_triangles(3, 3)
    masked_vertices = np.ma.array(vertices)
    masked_vertices[0, 2] = np.ma.masked  # the corner of the first two triangles
    masked_triangles = np.ma.array(triangles)
    masked_triangles[-1] = np.ma.masked

    mesh = surfgrade.Mesh(masked_vertices, masked_triangles)

    assert len(mesh.vertices) == 8
    np.testing.assert_array_equal(mesh.vertices[mesh.triangles], vertices[triangles[2:-1]])
