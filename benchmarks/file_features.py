"""Limits, studies, profiles, regions, comparisons and reports, on small and large inputs.

    .venv/bin/python benchmarks/file_features.py [WORD ...]

With words, only the rows whose labels hold one of them are run. The inputs are new in each run.
A large input is at least ten times a small one. The slowest row is printed first.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

import surfgrade as sg
from surfgrade.simulators.tiles import tile_field

COMMAND = str(Path(sys.executable).with_name("surfgrade"))


class Size(NamedTuple):
    map_side: int
    table_rows: int
    files: int  # of 512² points, in two groups
    profile_files: int  # of 8001 points
    profile_points: int
    regions: int


SIZES = {
    "small": Size(1024, 120, 4, 10, 8001, 2),
    "large": Size(3240, 60_000, 40, 1000, 1_000_000, 20),
}


class Case(NamedTuple):
    label: str
    command: str
    call: Callable[[], object]


def reported(source, out, **options):
    sg.report(list(sg.measure_all(source)), out, **options)


def recipe_case(label, recipe):
    command = f"measure map.x3p --recipe {recipe}.toml"
    return Case(label, command, lambda: sg.measure("map.x3p", f"{recipe}.toml"))


def study_case(name, words="", **options):
    return Case(
        f"`{name} --report`",
        f"{name} study.csv {words} --report out.html",
        lambda: getattr(sg, name)("study.csv", report="out.html", **options),
    )


CASES = [
    Case(
        "`grade --spec` of a map",
        "grade map.x3p --spec spec.toml",
        lambda: sg.grade("map.x3p", spec="spec.toml"),
    ),
    Case(
        "`grade --spec` of a table",
        "grade features.csv --spec spec.toml --csv out.csv",
        lambda: list(sg.grade_all("features.csv", spec="spec.toml")),
    ),
    Case("`propose` from a table", "propose features.csv", lambda: sg.propose("features.csv")),
    study_case("gauge"),
    study_case("type1", "--reference 5 --tolerance 9", reference=5, tolerance=9),
    study_case("agreement"),
    study_case("capability", "--min 0 --max 9", lower=0, upper=9),
    study_case("chart"),
    study_case("correlate", "--x value --y moisture", x="value", y="moisture"),
    Case("A profile", "measure profile.csv", lambda: sg.measure("profile.csv")),
    Case(
        "A profile's report",
        "measure profile.csv --report out.html",
        lambda: reported("profile.csv", "out.html"),
    ),
    Case(
        "A folder of profiles",
        "measure profiles --csv out.csv",
        lambda: list(sg.measure_all("profiles")),
    ),
    recipe_case("Every line of a map as a profile", "series"),
    recipe_case("Feature parameters", "motifs"),
    recipe_case("Regions", "regions"),
    Case("A map with many defects", "measure pitted.x3p", lambda: sg.measure("pitted.x3p")),
    Case(
        "`compare --report` of folders",
        "compare maps/0 maps/1 --report out.html",
        lambda: sg.compare(["maps/0", "maps/1"], report="out.html"),
    ),
    Case(
        "`compare` of tables",
        "compare features.csv other.csv",
        lambda: sg.compare(["features.csv", "other.csv"]),
    ),
    Case(
        "A map's PDF report",
        "measure pitted.x3p --report out.pdf",
        lambda: reported("pitted.x3p", "out.pdf"),
    ),
    Case(
        "A folder's HTML report",
        "measure maps --report out.html",
        lambda: reported("maps", "out.html"),
    ),
    Case(
        "A folder's PDF report",
        "measure maps --report out.pdf",
        lambda: reported("maps", "out.pdf"),
    ),
]


def write_table(name, columns, number_format="%.6g"):
    values = np.column_stack(list(columns.values()))
    np.savetxt(name, values, number_format, ",", header=",".join(columns), comments="")


def make_maps(size, rng):
    field = tile_field(5, int(rng.integers(1 << 30)), size.map_side)
    sg.write("map.x3p", field)
    pitted_um = field.heights_um.copy()
    for y, x in rng.integers(0, size.map_side - 5, (pitted_um.size // 10_000, 2)):
        pitted_um[y : y + 5, x : x + 5] -= 4
    sg.write("pitted.x3p", replace(field, heights_um=pitted_um))
    for number in range(size.files):
        y, x = rng.integers(0, size.map_side - 512, 2)
        part = replace(field, heights_um=field.heights_um[y : y + 512, x : x + 512])
        Path(f"maps/{number % 2}").mkdir(parents=True, exist_ok=True)
        sg.write(f"maps/{number % 2}/{number}.x3p", part)


def make_tables(size, rng):
    rows = np.arange(size.table_rows)
    part = rows // 6
    true_values = rng.normal(5, 1, size.table_rows)[part]
    values = true_values + rng.normal(0, 0.1, size.table_rows)
    study = {
        "part": part,
        "operator": rows % 3,
        "value": values,
        "rating": values.round(),
        "moisture": values + rng.normal(0, 1, size.table_rows),
    }
    write_table("study.csv", study)
    names = [f"{band}.{name}" for band in ("WR", "WA", "WB") for name in ("Sa", "Sq", "Sdq")]
    for file in ("features.csv", "other.csv"):
        write_table(file, {name: rng.lognormal(-2, 0.1, size.table_rows) for name in names})


def make_profiles(size, rng):
    def write(name, points):
        heights_um = np.convolve(rng.normal(0, 0.1, points), np.ones(30), "same")
        write_table(name, {"x_um": 0.5 * np.arange(points), "z_um": heights_um}, "%.4f")

    write("profile.csv", size.profile_points)
    Path("profiles").mkdir()
    write("profiles/0.csv", 8001)
    for number in range(1, size.profile_files):
        os.link("profiles/0.csv", f"profiles/{number}.csv")


def make_settings(size):
    texture = "[texture]\nbands = { R = { long_um = 250 } }\n"
    regions = "".join(
        f'[regions.r{n}]\ninclude = [{{ shape = "circle", x_um = {1500 + 3000 * (n % 5)}, '
        f"y_um = {1500 + 3000 * (n // 5)}, radius_um = 1400 }}]\n"
        for n in range(size.regions)
    )
    Path("regions.toml").write_text(texture + regions)
    Path("motifs.toml").write_text(texture + 'parameters = ["Spd", "Spc", "S10z", "Sha"]\n')
    Path("series.toml").write_text("[profile]\nlong_um = 800\n")
    Path("spec.toml").write_text('[limits]\n"WB.Sq" = { max = 0.17 }\n')


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mib: float


def cost_of_command(command):
    """GNU time measures it, because a child of this process would count our own memory too."""
    words = ["/usr/bin/time", "-f", "%e %U %S %M", COMMAND, *command.split()]
    done = subprocess.run(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(f"{command}: {done.stderr}")
    wall_s, user_s, system_s, peak_kib = map(float, done.stderr.splitlines()[-1].split())
    return Cost(wall_s, user_s + system_s, peak_kib / 1024)


def seconds_of_call(call):
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def main(words):
    cases = [case for case in CASES if not words or any(word in case.label for word in words)]
    rng = np.random.default_rng()
    commands = {}
    calls_s = {}
    for name, size in SIZES.items():
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            make_maps(size, rng)
            make_tables(size, rng)
            make_profiles(size, rng)
            make_settings(size)
            for case in cases:
                if name == "small":
                    case.call()  # loads the libraries
                calls_s[case.label, name] = seconds_of_call(case.call)
                commands[case.label, name] = cost_of_command(case.command)
    print("| seconds | command: small | large | its CPU s | its peak MiB | Python: small | large |")
    print("|---" * 7 + "|")
    for case in sorted(cases, key=lambda case: -commands[case.label, "large"].wall_s):
        large = commands[case.label, "large"]
        cells = [
            case.label,
            f"{commands[case.label, 'small'].wall_s:.2g}",
            f"{large.wall_s:.2g}",
            f"{large.cpu_s:.2g}",
            f"{large.peak_mib:.0f}",
            *(f"{calls_s[case.label, name]:.2g}" for name in SIZES),
        ]
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main(sys.argv[1:])
