"""Coverage-guided fuzzing of one of our own parsers. Anything but an InputError is a finding.

    .venv/bin/pip install atheris
    .venv/bin/python tests/fuzz.py asc -max_total_time=180

What it has found is kept in tests/unit/test_fuzz_findings.py.
"""

import contextlib
import inspect
import sys
import tempfile
import warnings
from importlib import import_module
from pathlib import Path

import atheris
import numpy as np

import specimens
import surfgrade
from surfgrade.analysis.grading.examples import TableOptions, examples_in_table

FORMATS = "bare number_text obj ply polygons zygo zygo_asc zygo_dat"
TABLES = [f"tables.{name}" for name in ("rows", "header", "reading", "samples", "columns")]
TRACED = [*TABLES, "formats", *(f"formats.{name}" for name in FORMATS.split())]


def seeds(ending, path):
    heights, cube = specimens.rough(0, (4, 5)), (specimens.CUBE_VERTICES, specimens.CUBE_FACES)
    if ending == "datx":
        surfgrade.write(path, surfgrade.HeightMap(heights, (1, 1), True, (1, 2)))
    if ending == "npy":
        np.save(path, heights)
    return {
        "dat": [specimens.zygo_dat(heights)],
        "asc": [specimens.zygo_asc(heights)],
        "obj": [specimens.obj(*cube), b"v 0 0 0\nv 1 0 0\nv 0 1 0\nf -1/1 -2/1 -3/1"],
        "ply": [specimens.ply(*cube, kind) for kind in ("ascii", "binary_big_endian")],
        "txt": [
            b"# Width: 4 mm\n# Height: 2 mm\n1,5;2;;4\n5;6;7,25;8\n1;0;3;9\n4;4;1;nan\n",
            b"x (mm) y (mm) z (nm)\n0 0 1\n1 0 2\n0 1 3\n1 1 5\n2 0 7\n2 1 1\n",
        ],
        "table": [
            b"Title\n\nid,grade,Sq,dy_um,dx_um\n1,a,1.5,1,1\n2,b,,1,1\n",
            b"a;b\n1,5;2\n3;4\n",
        ],
    }.get(ending) or [path.read_bytes()]


def main(ending, *options):
    for name in TRACED:  # plain functions only: numba cannot compile instrumented ones
        module = import_module(f"surfgrade.analysis.{name}")
        for _, function in inspect.getmembers(module, inspect.isfunction):
            if function.__module__ == module.__name__:
                atheris.instrument_func(function)
    folder = Path(tempfile.mkdtemp(prefix="surfgrade-fuzz-"))
    path, corpus = folder / f"input.{ending}", folder / "corpus"
    corpus.mkdir()
    for number, seed in enumerate(seeds(ending, path)):
        (corpus / str(number)).write_bytes(seed)

    def attempt(data):
        path.write_bytes(data)
        with contextlib.suppress(surfgrade.InputError):
            if ending == "table":
                examples_in_table(path, TableOptions())
            else:
                surfgrade.measure(path, "raw", pitch_um=1, unit="um", threads=1)

    warnings.simplefilter("error", RuntimeWarning)
    atheris.Setup(
        [sys.argv[0], str(corpus), f"-artifact_prefix={folder}/", "-timeout=30", *options], attempt
    )
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
