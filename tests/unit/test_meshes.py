from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import surfgrade
from specimens import CUBE_FACES, CUBE_VERTICES, obj, ply
from surfgrade.analysis.formats import ply as ply_format
from surfgrade.analysis.surfaces import grid_triangles
from surfgrade.analysis.surfaces.topology import neighbours

ENCODINGS = ["ascii", "binary_little_endian", "binary_big_endian"]


def cone(pitch_mm, unit_mm=1.0):
    """With ripples, on a flat mat."""
    y, x = np.mgrid[-30:30:pitch_mm, -30:30:pitch_mm]
    z = np.maximum(0, 20 - 0.8 * np.hypot(x, y) + 0.3 * np.sin(x) * np.sin(1.3 * y))
    vertices = np.stack([x, y, z], axis=-1).reshape(-1, 3) / (unit_mm or 1)
    return surfgrade.Mesh(vertices, grid_triangles(*z.shape), unit_mm)


@pytest.mark.parametrize("encoding", [*ENCODINGS, "obj"])
def test_a_cube_of_quads_has_its_closed_form_metrics(tmp_path, encoding):
    # Each triangle has one coplanar neighbour and two at 90°: three orthogonal normals.
    path = tmp_path / ("cube.OBJ" if encoding == "obj" else "cube.ply")
    cube = CUBE_VERTICES, CUBE_FACES
    path.write_bytes(obj(*cube) if encoding == "obj" else ply(*cube, encoding))
    features = surfgrade.measure(path, "raw").features
    assert surfgrade.info(path)["triangles"] == 12
    assert features["normals.angle_p10"] == features["normals.angle_p90"] == pytest.approx(90)
    assert features["normals.area_p75"] == pytest.approx(np.sqrt(3) / 2)


@given(st.sampled_from(ENCODINGS), st.floats(0, 0.97))
def test_a_ply_cut_anywhere_is_refused(tmp_path, encoding, share):
    data = ply(CUBE_VERTICES, CUBE_FACES, encoding)
    (path := tmp_path / "cut.ply").write_bytes(data[: int(share * len(data))])
    with pytest.raises(surfgrade.InputError, match=r"empty|truncated"):
        surfgrade.read(path)


@given(st.sampled_from(ENCODINGS), st.integers(0, 500), st.integers(0, 255))
def test_a_damaged_ply_is_read_or_refused(tmp_path, encoding, place, byte):
    data = bytearray(ply(CUBE_VERTICES, CUBE_FACES, encoding))
    data[place % len(data)] = byte
    (path := tmp_path / "damaged.ply").write_bytes(data)
    try:
        assert len(surfgrade.read(path).triangles) > 0
    except surfgrade.InputError as error:
        assert error.file == str(path)


def test_obj_faces_may_mix_sizes_styles_and_count_backwards(tmp_path):
    (path := tmp_path / "a.obj").write_text(
        "v 0 0 0\nv 1 0 0 0.5 0.5 0.5\nv 1 1 0\nvt 0 0\nf -3/1 -2/1 -1/1 # lid\r\n"
        "v 0 1 1\nv -1 1 1\n f 1//1 3//1 \\\n 4//1 -1//1\n"
    )
    assert surfgrade.read(path).triangles.tolist() == [[0, 1, 2], [0, 2, 3], [0, 3, 4]]


def test_an_obj_needs_no_last_line_break_unless_it_was_cut(tmp_path):
    mesh = cone(3)
    data = obj(mesh.vertices, mesh.triangles)
    (path := tmp_path / "a.obj").write_bytes(data.rstrip())
    assert len(surfgrade.read(path).triangles) == len(mesh.triangles)
    path.write_bytes(data[: data.index(b"\n", len(data) * 9 // 10) - 1])
    with pytest.raises(surfgrade.InputError, match="truncated"):
        surfgrade.read(path)


@given(st.lists(st.lists(st.integers(0, 6), min_size=3, max_size=3, unique=True), min_size=1))
def test_neighbours_share_an_edge_that_exactly_two_triangles_use(triangles):
    edges = [[frozenset((t[i], t[(i + 1) % 3])) for i in range(3)] for t in triangles]
    users = defaultdict(list)
    for index, sides in enumerate(edges):
        for side in sides:
            users[side].append(index)
    expected = [
        [sum(users[side]) - index if len(users[side]) == 2 else -1 for side in sides]
        for index, sides in enumerate(edges)
    ]
    assert neighbours(np.array(triangles, np.int32)).tolist() == expected


def test_powder_metrics_do_not_follow_triangle_size_or_unit():
    fine, coarse = surfgrade.measure(cone(0.1)), surfgrade.measure(cone(0.25, unit_mm=1000))
    assert fine.reason is coarse.reason is None
    for name in ("normals.angle_p50", "normals.angle_p75", "normals.area_p75"):
        assert coarse.features[name] == pytest.approx(fine.features[name], rel=0.05)


def test_a_mesh_too_coarse_or_of_no_scale_is_measured_but_unfit_for_grading():
    assert "too coarse" in surfgrade.measure(cone(2)).reason
    unscaled = surfgrade.measure(cone(0.5, unit_mm=None))
    assert "no scale" in unscaled.reason
    assert unscaled.features["normals.angle_p75"] > 0


def test_a_wrong_unit_is_refused_before_memory_is_taken():
    with pytest.raises(surfgrade.InputError, match="check its unit"):
        surfgrade.measure(cone(2, unit_mm=None), unit="m")


def test_an_empty_table_is_no_heap():
    mesh = cone(0.5)
    mesh.vertices[:, 2] = 0
    with pytest.raises(surfgrade.InputError, match="no heap"):
        surfgrade.measure(mesh)


def test_our_ply_is_in_mm_for_open3d_too(tmp_path):
    import open3d

    ply_format.write(path := tmp_path / "a.ply", cone(2, unit_mm=1000))
    loaded = open3d.io.read_triangle_mesh(str(path))
    np.testing.assert_allclose(np.asarray(loaded.vertices), cone(2).vertices, atol=1e-5)
    assert surfgrade.read(path, unit="m").unit_mm == 1
