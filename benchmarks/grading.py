"""Accuracy of the methods, honesty of the validation, refusals, and speed.

    .venv/bin/python benchmarks/grading.py FOLDER [tiles heaps real chance foreign speed]

Simulated samples are measured into FOLDER unless they are there already, which takes a quarter of
an hour of CPU time. Times are CPU seconds, on one thread.
"""

import os
import sys
import time
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from graded_sets import CLASS_EDGES, HEAPS, clumpiness, foreign_heaps, foreign_tiles, heap, tile
from sklearn import datasets
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from surfgrade import Measurement
from surfgrade.analysis.grading.examples import Example, examples_in_table
from surfgrade.analysis.grading.paper_tables import paper_results
from surfgrade.analysis.grading.training import ModelOptions, train_model
from surfgrade.analysis.recipes import BUILT_IN, load_recipe
from surfgrade.simulators.heaps import CLASS_LEVELS
from surfgrade.simulators.tiles import GRADES

SHARED = Path(os.environ.get("SURFGRADE_TEST_DATA", Path(__file__).parents[2] / "shared"))
PAPER_THREE = "normals.area_p10", "normals.area_p90", "normals.angle_p90"


def trained(examples, method="auto", **options):
    return train_model(examples, map(load_recipe, BUILT_IN), ModelOptions(method=method, **options))


def tiles_of(folder, specimens, fields=(0,)):
    return [
        Example(tile(folder, grade, specimen, field), f"{grade:02d}", f"{grade}/{specimen}")
        for specimen in specimens
        for grade in GRADES
        for field in fields
    ]


def heaps_of(folder):
    return [Example(heap(folder, n), str(n % 4), str(n)) for n in range(HEAPS)]


def rows_of(values, labels, specimens=None):
    return [
        Example(Measurement(recipe="", features={f"x{n}": v for n, v in enumerate(row)}), *about)
        for row, *about in zip(
            values.tolist(),
            map(str, labels),
            map(str, range(len(labels)) if specimens is None else specimens),
            strict=True,
        )
    ]


def on_fresh(title, method, pairs):
    """Each pair is a training set and fresh specimens. Errors count among those given a grade."""
    reported, right, confidences, refused = [], [], [], 0
    for training, fresh in pairs:
        model = trained(training, method).model
        reported.append(model.validation.accuracy)
        for example in fresh:
            if (verdict := model.judge(example.measurement)).grade is None:
                refused += 1
            else:
                right.append(verdict.grade == example.grade)
                confidences.append(verdict.confidence)
    right, confidences = np.array(right), np.array(confidences)
    bins = np.searchsorted([0.7, 0.9], confidences)
    calibration = ", ".join(
        f"{confidences[bins == n].mean():.2f} → {right[bins == n].mean():.2f}" for n in set(bins)
    )
    print(
        f"{title}, {method}: errors {1 - right.mean():.1%} on {len(right)} fresh, "
        f"{1 - np.mean(reported):.1%} reported; no grade {refused / (refused + len(right)):.1%}; "
        f"confidence → share right: {calibration}"
    )


def tiles(folder):
    model, data = trained(tiles_of(folder, [0], range(36)), "squid")
    print("one tile a grade, 36 fields each, validated as the paper does:")
    for each in paper_results(data):
        print(f"  {each.method} {each.features} {each.training_share:.0%}: {each.accuracy:.2f}")
    sq = data.columns(["P.Sq"]).reshape(len(model.grades), -1).mean(axis=1)
    print(f"  mean P.Sq by grade: {sq.round(2)}")
    fresh = tiles_of(folder, range(13, 31))  # the methods were tuned on specimens 1 to 12
    draws = [np.random.default_rng(n).permutation(12)[:4] + 1 for n in range(8)]
    for method in ("squid", "auto"):
        on_fresh("4 specimens", method, [(tiles_of(folder, some), fresh) for some in draws])
        singles = [(tiles_of(folder, [n], range(4)), fresh) for n in range(1, 5)]
        on_fresh("4 fields of 1 specimen", method, singles)


def heaps(folder):
    examples = heaps_of(folder)
    levels = np.array([clumpiness(n) for n in range(HEAPS)])
    apart = [any(a <= level <= b for a, b in CLASS_LEVELS.values()) for level in levels]
    sets = {"adjoining classes": examples, "classes with gaps": np.compress(apart, examples)}
    for title, some in sets.items():
        labels, rng = np.array([each.grade for each in some]), np.random.default_rng(0)
        folds = np.empty(len(some), int)
        folds[np.lexsort((rng.random(len(some)), labels))] = np.arange(len(some)) % 4
        pairs = [
            [list(np.compress(folds != n, some)), np.compress(folds == n, some)] for n in range(4)
        ]
        for method in ("svm", "squid", "auto"):
            on_fresh(f"{len(some)} heaps, {title}", method, pairs)
        three = [[each.measurement.features[name] for name in PAPER_THREE] for each in some]
        svm = make_pipeline(StandardScaler(), SVC(kernel="poly", gamma=1 / 3, coef0=1))
        splits = [(np.flatnonzero(folds != n), np.flatnonzero(folds == n)) for n in range(4)]
        errors = np.mean(cross_val_predict(svm, three, labels, cv=splits) != labels)
        print(f"  cubic SVM on the paper's own three features: errors {errors:.1%}")
    told = [
        Example(each.measurement, c, each.specimen)
        for each, c in zip(examples, levels.tolist(), strict=True)
    ]
    model = trained(told, quantity="clumpiness").model
    errors = np.searchsorted(CLASS_EDGES[1:-1], model.held_out.scores) != np.arange(HEAPS) % 4
    print(
        f"told the true clumpiness and class edges: R² {model.validation.r2:.3f}, "
        f"RMS error {model.validation.rmse:.2f}, errors in class {errors.mean():.1%}"
    )


def real(_):
    """`train` deals folds by row, so other orders of the rows give other folds."""
    sets = {
        "wine": rows_of(*datasets.load_wine(return_X_y=True)),
        "breast cancer": rows_of(*datasets.load_breast_cancer(return_X_y=True)),
    }
    if (table := SHARED / "surfaces" / "burnishing_parameters.csv").exists():
        sets["burnishing"] = examples_in_table(table)
    for title, examples in sets.items():
        orders = [examples, *(np.random.default_rng(n).permutation(examples) for n in range(4))]
        results = [trained(list(each)).model.validation for each in orders]
        rows = np.array([[r.accuracy, r.compared["squid"], r.compared["svm"]] for r in results])
        print(f"{title}: auto, squid, svm {rows[0].round(3)}; mean of 5 {rows.mean(0).round(3)}")


def chance(folder):
    examples, shuffled, by_specimen = heaps_of(folder), [], []
    for rng in map(np.random.default_rng, range(8)):
        grades = rng.permutation([each.grade for each in examples]).tolist()
        mixed = [
            Example(e.measurement, g, e.specimen) for e, g in zip(examples, grades, strict=True)
        ]
        shuffled.append(trained(mixed).model.validation.accuracy)
        specimens = np.arange(32).repeat(5)
        values = rng.normal(size=(32, 40))[specimens] + rng.normal(0, 0.1, (160, 40))
        by_specimen.append(
            trained(rows_of(values, specimens % 4, specimens)).model.validation.accuracy
        )
    print(f"chance is 25%: shuffled {np.mean(shuffled):.1%}, specimens {np.mean(by_specimen):.1%}")


def foreign(folder):
    sets = [
        ("tiles", tiles_of(folder, range(1, 5)), foreign_tiles(folder, SHARED)),
        ("heaps", heaps_of(folder)[:114], foreign_heaps(folder)),
    ]
    for title, training, strangers in sets:
        for method in ("auto", "squid"):
            model = trained(training, method).model
            verdicts = {name: model.judge(each) for name, each in strangers.items()}
            graded = [name for name, verdict in verdicts.items() if verdict.grade]
            unlike = sum("unlike" in (verdict.reason or "") for verdict in verdicts.values())
            print(
                f"{title}, {method}: of {len(verdicts)} foreign, {unlike} unlike; graded: {graded}"
            )


def speed(_):
    for rows in (360, 3600):
        rng, labels = np.random.default_rng(0), np.arange(rows) % 10
        values = np.exp(0.1 * (labels[:, None] * rng.random(110) + rng.normal(size=(rows, 110))))
        for title, grades in (("", labels), (" of shuffled labels", rng.permutation(labels))):
            examples, start = rows_of(values, grades), time.process_time()
            model = trained(examples).model
            print(f"training on {rows} × 110{title}: {time.process_time() - start:.1f} s", end="")
            start = time.process_time()
            for example in examples[:300]:
                model.judge(example.measurement)
            print(f"; a row by {model.method}: {(time.process_time() - start) / 0.3:.2f} ms")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (tiles, heaps, real, chance, foreign, speed)}
    for name in sys.argv[2:] or parts:
        parts[name](Path(sys.argv[1]))
