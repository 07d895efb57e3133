"""Coverage-guided fuzzing of one of our own parsers. Anything but an InputError is a finding.

    .venv/bin/pip install atheris
    .venv/bin/python tests/fuzz.py asc -max_total_time=180
    .venv/bin/python tests/fuzz.py sur small.sur -max_total_time=180

The first word is a file's ending, or table, study, spec or recipe. Files after it are further
inputs to start from. What it has found is kept in tests/unit/test_fuzz_findings.py.
"""

import contextlib
import inspect
import logging
import pkgutil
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

TRACED = ("formats", "tables", "recipes", "quality", "profile")
SMALL_MAP = surfgrade.HeightMap(specimens.rough(0, (12, 16)), 1.0)
STUDY = "part,operator,value,rating\n" + "".join(
    f"{n // 4},{'AB'[n % 2]},{n // 4 + n % 3 / 10},{n // 6}\n" for n in range(12)
)
TEXT_SEEDS = {
    "txt": [
        "# Width: 4 mm\n# Height: 2 mm\n1,5;2;;4\n5;6;7,25;8\n1;0;3;9\n4;4;1;nan\n",
        "x (mm) y (mm) z (nm)\n0 0 1\n1 0 2\n0 1 3\n1 1 5\n2 0 7\n2 1 1\n",
        "x_um,z_um\n" + "".join(f"{n / 2},{n % 5 / 10}\n" for n in range(24)),
        "Pitch,2 um\nUnit,nm\nNo data: -99\nHeight\n1,2,3\n4,-99,6\n7,8,9\n",
        "Wyko ASCII Data File Format 0\t0\t1\nX Size\t2\nY Size\t2\nWavelength\t7\t4\t600\n"
        "Pixel_size\t7\t4\t0.001\nRAW_DATA\t3\t8\n0.1\t0.2\nBad\t0.4\n",
    ],
    "table": ["Title\n\nid,grade,Sq,dy_um,dx_um\n1,a,1.5,1,1\n2,b,,1,1\n", "a;b\n1,5;2\n3;4\n"],
    "study": [STUDY, "value\n" + "".join(f"{n % 7},5\n" for n in range(12))],
    "spec": ['[limits]\n"P.Sq" = { min = 0, max = 1.5 }\nP.Sa.max = 2\n'],
    "recipe": [
        '[texture]\nfilter = "spline"\nspike_sigma = 3\nparameters = ["Sq", "Spd", "Smr"]\n'
        "bands = { R = { short_um = 2, long_um = 9, clip_px = 1 } }\n"
        '[regions.a]\nx_um = [0, 11]\nexclude = [{ shape = "margin", width_um = 1 },\n'
        '{ shape = "circle", x_um = 3, y_um = 4, radius_um = 2 }]\n',
        '[texture]\nfilter = "robust_gaussian"\nlowpass_um = 9\n[region]\n'
        'include = [{ shape = "polygon", points_um = [[0, 0], [14, 1], [5, 11]] },\n'
        '{ shape = "heights", min_um = 1, levelled = true }]\n',
        '[profile]\nshort_um = 2\nlong_um = 4\nalong = "y"\nlines = 2\nform_degree = 2\n',
    ],
}


def seeds(kind, path):
    heights = specimens.rough(0, (4, 5))
    cube = (specimens.CUBE_VERTICES, specimens.CUBE_FACES)
    match kind:
        case "datx" | "sdf" | "x3p":
            surfgrade.write(path, surfgrade.HeightMap(heights, (1, 1), True, (1, 2)))
            return [path.read_bytes()]
        case "npy":
            np.save(path, heights)
            return [path.read_bytes()]
        case "dat":
            return [specimens.zygo_dat(heights)]
        case "asc":
            return [specimens.zygo_asc(heights)]
        case "obj":
            return [specimens.obj(*cube), b"v 0 0 0\nv 1 0 0\nv 0 1 0\nf -1/1 -2/1 -3/1"]
        case "ply":
            return [specimens.ply(*cube, each) for each in ("ascii", "binary_big_endian")]
    return [text.encode() for text in TEXT_SEEDS.get(kind, ())]


def uses_of(kind, path):
    """What is done with each input."""
    match kind:
        case "table":
            return [lambda: examples_in_table(path, TableOptions())]
        case "study":
            return [
                lambda: surfgrade.gauge(path),
                lambda: surfgrade.agreement(path),
                lambda: surfgrade.chart(path),
                lambda: surfgrade.type1(path, reference=1, tolerance=1),
                lambda: surfgrade.capability(path, lower=0, upper=5),
            ]
        case "spec":
            return [lambda: surfgrade.grade(SMALL_MAP, spec=path, recipe="raw")]
        case "recipe":
            return [lambda: surfgrade.measure(SMALL_MAP, path, threads=1)]

    def measure():
        surface = surfgrade.read(path, pitch_um=1, unit="um")
        recipe = "profile" if isinstance(surface, surfgrade.Profile) else "raw"
        surfgrade.measure(surface, recipe, threads=1)

    return [measure]


def trace(package_name):
    """Only plain functions and methods: numba cannot compile instrumented ones."""
    package = import_module(package_name)
    found = pkgutil.walk_packages(package.__path__, f"{package_name}.")
    for module in [package, *(import_module(each.name) for each in found)]:
        for owner in [module, *filter(inspect.isclass, vars(module).values())]:
            for function in filter(inspect.isfunction, list(vars(owner).values())):
                if function.__module__ == module.__name__:
                    atheris.instrument_func(function)


def main(kind, *words):
    options = [word for word in words if word.startswith("-")]
    given = [Path(word).read_bytes() for word in words if word not in options]
    for name in TRACED:
        trace(f"surfgrade.analysis.{name}")
    folder = Path(tempfile.mkdtemp(prefix="surfgrade-fuzz-"))
    path = folder / f"input.{'toml' if kind in ('spec', 'recipe') else kind}"
    corpus = folder / "corpus"
    corpus.mkdir()
    for number, seed in enumerate(seeds(kind, path) + given):
        (corpus / str(number)).write_bytes(seed)
    uses = uses_of(kind, path)

    def attempt(data):
        path.write_bytes(data)
        for use in uses:
            with contextlib.suppress(surfgrade.InputError):
                use()

    logging.disable(logging.WARNING)
    warnings.simplefilter("error", RuntimeWarning)
    atheris.Setup(
        [sys.argv[0], str(corpus), f"-artifact_prefix={folder}/", "-timeout=30", *options], attempt
    )
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
