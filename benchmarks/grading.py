"""On simulated samples: accuracy, honesty of the validation, refusals, and speed.

    .venv/bin/python benchmarks/grading.py FOLDER [paper tiles heaps few chance foreign speed]

Simulated samples are measured into FOLDER unless they are there already, which takes five minutes
of CPU time. Times are CPU seconds, on one thread. real_tables.py does the same on real data.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from graded_sets import CLASS_EDGES, HEAPS, clumpiness, foreign_heaps, foreign_tiles, heap, tile
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import surfgrade
from surfgrade import Measurement
from surfgrade.analysis.grading.examples import Example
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
    reported = []
    graded = []
    refused = 0
    for training, fresh in pairs:
        model = trained(training, method).model
        reported.append(model.validation.accuracy)
        for example in fresh:
            verdict = model.judge(example.measurement)
            if verdict.grade is None:
                refused += 1
            else:
                graded.append((verdict, example.grade))
    right = np.array([verdict.grade == truth for verdict, truth in graded])
    covered = np.mean([truth in verdict.possible_grades for verdict, truth in graded])
    in_doubt = np.mean([len(verdict.possible_grades) > 1 for verdict, _ in graded])
    confidences = np.array([verdict.confidence for verdict, _ in graded])
    bins = np.searchsorted([0.7, 0.9], confidences)
    calibration = ", ".join(
        f"{confidences[bins == n].mean():.2f} → {right[bins == n].mean():.2f}" for n in set(bins)
    )
    print(
        f"{title}, {method}: errors {1 - right.mean():.1%} on {len(right)} fresh, "
        f"{1 - np.mean(reported):.1%} reported; no grade {refused / (refused + len(right)):.1%}; "
        f"in doubt {in_doubt:.1%}, covered {covered:.1%}; confidence → share right: {calibration}"
    )


def paper(folder):
    model, data = trained(tiles_of(folder, [0], range(36)), "squid")
    print("one tile a grade, 36 fields each, validated as the paper does:")
    for each in paper_results(data):
        print(f"  {each.method} {each.features} {each.training_share:.0%}: {each.accuracy:.2f}")
    sq = data.columns(["P.Sq"]).reshape(len(model.grades), -1).mean(axis=1)
    print(f"  mean P.Sq by grade: {sq.round(2)}")


def tiles(folder):
    fresh = tiles_of(folder, range(13, 31))  # `ordinal` was tuned on specimens 1 to 12
    draws = [np.random.default_rng(n).permutation(12)[:4] + 1 for n in range(8)]
    for method in ("squid", "auto"):
        on_fresh("4 specimens", method, [(tiles_of(folder, some), fresh) for some in draws])
        singles = [(tiles_of(folder, [n], range(4)), fresh) for n in range(1, 5)]
        on_fresh("4 fields of 1 specimen", method, singles)
    untuned = [np.random.default_rng(n).permutation(18) + 13 for n in range(8)]
    pairs = [(tiles_of(folder, order[:4]), tiles_of(folder, order[4:])) for order in untuned]
    on_fresh("4 specimens that no method was tuned on", "auto", pairs)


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
    scores = trained(examples).model.held_out.scores
    places = np.interp(levels, CLASS_EDGES, np.arange(5) - 0.5)
    print(
        f"RMS error of the held-out score: {np.sqrt(np.mean((scores - places) ** 2)):.2f} classes"
    )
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


def few(folder):
    """The possible grades are hardest to get right when training has very few specimens."""
    examples = heaps_of(folder)
    for count in (2, 3, 5):
        pairs = []
        for rng in map(np.random.default_rng, range(12)):
            chosen = np.isin(np.arange(HEAPS) // 4, rng.permutation(HEAPS // 4)[:count])
            pairs.append((list(np.compress(chosen, examples)), np.compress(~chosen, examples)))
        on_fresh(f"{count} heaps a class", "auto", pairs)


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
    all_tiles = tiles_of(folder, range(1, 31))
    three_grades = [each for each in all_tiles if each.grade in ("02", "05", "09")]
    strange_tiles = foreign_tiles(folder, SHARED)
    sets = [
        ("tiles of 10 grades", all_tiles, 10, strange_tiles),
        ("tiles of 3 grades", three_grades, 3, strange_tiles),
        ("heaps", heaps_of(folder), 4, foreign_heaps(folder)),
    ]
    for title, examples, grade_count, strangers in sets:
        for count in (3, 8):
            rounds = np.arange(len(examples)) // grade_count
            strange = []
            ordinary = []
            for rng in map(np.random.default_rng, range(100, 130)):
                chosen = np.isin(rounds, rng.permutation(rounds.max() + 1)[:count])
                model = trained(list(np.compress(chosen, examples))).model
                others = np.compress(~chosen, examples)
                strange += [model.judge(each).grade is None for each in strangers.values()]
                ordinary += [model.judge(each.measurement).grade is None for each in others]
            print(
                f"{title}, {count} specimens a grade: no grade for {np.mean(strange):.1%} of "
                f"{len(strangers)} foreign samples, and {np.mean(ordinary):.1%} of ordinary ones"
            )


def speed(_):
    """From a CSV file to a saved model. Grades named by numbers have an order, and others none."""
    for rows, columns in ((360, 110), (360, 1100), (100, 5000), (1000, 200), (10_000, 200)):
        rng = np.random.default_rng(0)
        labels = np.arange(rows) % 10
        noise = rng.normal(size=(rows, columns))
        values = np.exp(0.1 * (labels[:, None] * rng.random(columns) + noise))
        names = np.array([f"kind {letter}" for letter in "abcdefghij"])
        kinds = {"ordered": labels, "unordered": names[labels], "shuffled": rng.permutation(labels)}
        for kind, grades in kinds.items():
            with tempfile.TemporaryDirectory() as folder:
                table = Path(folder, "table.csv")
                header = ",".join(["grade", *(f"x{n}" for n in range(columns))])
                cells = np.column_stack([grades.astype(str), values.round(5).astype(str)])
                np.savetxt(table, cells, "%s", ",", header=header, comments="")
                start = time.process_time()
                model = surfgrade.train(table, Path(folder, "model.json"))
                training_s = time.process_time() - start
                size_mb = Path(folder, "model.json").stat().st_size / 1e6
            examples = rows_of(values[:100], grades[:100])
            start = time.process_time()
            for example in examples:
                model.judge(example.measurement)
            row_ms = (time.process_time() - start) * 10
            print(
                f"{rows} × {columns}, {kind}: {model.method}, {training_s:.1f} s, "
                f"{size_mb:.1f} MB; a row in {row_ms:.2f} ms"
            )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (paper, tiles, heaps, few, chance, foreign, speed)}
    for name in sys.argv[2:] or parts:
        parts[name](Path(sys.argv[1]))
