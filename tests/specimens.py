"""Files built byte by byte from the formats' descriptions, without the product's writers."""

import struct

import numpy as np

UM_PER_COUNT = 0.5 * 0.625 / 32768
# Whole periods of two cosines, each symmetric about the middle: no mean, and no slope to remove.
WAVE_UM = np.add.outer(
    0.2 * np.cos(2 * np.pi * (np.arange(12) + 0.5) / 12),
    0.5 * np.cos(2 * np.pi * (np.arange(16) + 0.5) / 8),
)
WAVE_SQ_UM = np.sqrt((0.2**2 + 0.5**2) / 2)
CUBE_VERTICES = [(x, y, z) for x in (0, 1) for y in (0, 1) for z in (0, 1)]
CUBE_FACES = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]


def zygo_dat(heights_um, pitch_um=5.0):
    rows, columns = heights_um.shape
    header = bytearray(834)
    struct.pack_into(">IhI", header, 0, 0x881B036F, 1, 834)
    struct.pack_into(">HHI", header, 68, columns, rows, 4 * rows * columns)
    struct.pack_into(">ff4xf4xf", header, 164, 0.5, 625e-9, 1, pitch_um * 1e-6)
    struct.pack_into(">h", header, 218, 1)
    counts = np.nan_to_num(np.round(heights_um / UM_PER_COUNT), nan=2147483640)
    return bytes(header) + counts.astype(">i4").tobytes()


def rough(seed, shape=(64, 80), sq_um=1.0):
    return np.random.default_rng(seed).normal(0, sq_um, shape)


def ply(vertices, faces, encoding):
    header = (
        f"ply\nformat {encoding} 1.0\nelement vertex {len(vertices)}\n"
        "property double x\nproperty double y\nproperty double z\nproperty uchar red\n"
        f"element face {len(faces)}\nproperty uchar flags\n"
        "property list ushort uint vertex_indices\nproperty list uchar float texcoord\nend_header\n"
    ).encode()
    if encoding == "ascii":
        rows = [[*vertex, 9] for vertex in vertices] + [[7, len(f), *f, 1, 0.5] for f in faces]
        return header + "".join(" ".join(map(str, row)) + "\n" for row in rows).encode()
    order = ">" if "big" in encoding else "<"
    rows = [struct.pack(f"{order}3dB", *vertex, 9) for vertex in vertices]
    rows += [struct.pack(f"{order}BH{len(f)}IBf", 7, len(f), *f, 1, 0.5) for f in faces]
    return header + b"".join(rows)


def obj(vertices, faces):
    lines = [f"v {x} {y} {z}\n" for x, y, z in vertices]
    return "".join(lines + [f"f {' '.join(str(i + 1) for i in f)}\n" for f in faces]).encode()


def zygo_asc(heights_um):
    rows, columns = heights_um.shape
    header = ["Zygo ASCII Data File - Format 2", "1", "0 0 0 0 0 0", f"0 0 {columns} {rows}"]
    header += [
        '"part #7"',
        '""',
        '""',
        "0 0.5 6.25e-007 0 1 0 5e-006 0",
        "1",
        "1",
        "1 0",
        "1",
        "1",
        '""',
    ]
    counts = np.frombuffer(zygo_dat(heights_um)[834:], ">i4")
    tens = (" ".join(map(str, counts[start : start + 10])) for start in range(0, len(counts), 10))
    return "\r\n".join([*header, "#", "#", *tens, "#", ""]).encode()
