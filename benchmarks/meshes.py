"""Normal metrics of a 7M-triangle heap, beside trimesh's face adjacency and angles, in one run.

    python -m venv /tmp/peer && /tmp/peer/bin/pip install trimesh scipy
    .venv/bin/python benchmarks/meshes.py /tmp/peer/bin/python

Each side runs in a fresh process, and starts from a welded mesh in memory. Ours goes on to all 20
percentiles of both metrics, while trimesh stops at the angle across each edge.
"""

import secrets
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np


def normal_metrics(vertices, triangles):
    from surfgrade import Mesh
    from surfgrade.analysis.heap.normals import normal_metrics

    return normal_metrics(Mesh(vertices, triangles))


def raw_recipe_with_welding(vertices, triangles):
    import surfgrade

    return surfgrade.measure(surfgrade.Mesh(vertices, triangles, 1.0), "raw")


def powder_recipe(vertices, triangles):
    import surfgrade

    return surfgrade.measure(surfgrade.Mesh(vertices, triangles, 1.0))


def trimesh(vertices, triangles):
    import trimesh

    return trimesh.Trimesh(vertices, triangles, process=False).face_adjacency_angles


def time_one_side(side, folder):
    work, figures = globals()[side], []
    for name in ("small", "large", "large", "large"):  # the first loads modules and kernels
        mesh = dict(np.load(f"{folder}/{name}.npz"))
        wall, cpu = time.perf_counter(), time.process_time()
        work(**mesh)
        figures.append((time.perf_counter() - wall, time.process_time() - cpu))
        del mesh
    wall, cpu = np.median(figures[1:], axis=0)
    peak_mib = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024
    print(f"| {side} | {wall:.2f} | {cpu:.2f} | {peak_mib:.0f} |")


def main(peer_python):
    from surfgrade.simulators.heaps import Heap

    heap = Heap(7, secrets.randbits(32))
    with tempfile.TemporaryDirectory() as folder:
        for name, side in (("small", 300), ("large", 1872)):
            mesh = heap.scanned(132 / side)
            np.savez(f"{folder}/{name}", vertices=mesh.vertices, triangles=mesh.triangles)
        print(f"| {len(mesh.triangles)} triangles | wall s | CPU s | peak MiB |", flush=True)
        for side in ("normal_metrics", "raw_recipe_with_welding", "powder_recipe", "trimesh"):
            python = peer_python if side == "trimesh" else sys.executable
            subprocess.run([python, __file__, side, folder], check=True)


if __name__ == "__main__":
    (time_one_side if len(sys.argv) == 3 else main)(*sys.argv[1:])
