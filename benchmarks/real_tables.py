"""`auto` beside four untuned baselines on real data, in the same folds, by whole specimens.

    .venv/bin/python benchmarks/real_tables.py [--recipe NAME] [DATA...]

DATA is a folder with a subfolder for each class, or a CSV file with the columns `label` and
`specimen`. The default is the public labelled data. docs/benchmarks.md names further tables.
Every figure is of samples that `train` never saw, and a sample without a grade counts as wrong.
"""

import argparse
import os
import warnings
from collections import defaultdict
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from grading import SHARED, trained
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold, StratifiedShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import surfgrade
from surfgrade.analysis.grading.examples import TableOptions, examples_in_folder, examples_in_table

BASELINES = {
    "LDA": LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"),
    "logistic": LogisticRegression(max_iter=1000),
    "SVM": SVC(),
    "trees": ExtraTreesClassifier(random_state=0),
}
COLUMNS = ["auto", *BASELINES, "commonest", "reported", "declined", "covered", "in doubt"]
DEFAULT = ["breech-faces", "guinea-pig-diet.csv", "stone-tool-material.csv", "stone-tool-site.csv"]
MOST_ROWS_FOR_FOLDS = 160
LEAST_ROWS_DRAWN = 60


def read(path, recipe):
    def measure(files):
        return [[surfgrade.measure(file, recipe=recipe)] for file in files]

    if path.is_dir():
        return examples_in_folder(path, measure)
    return examples_in_table(path, TableOptions(label="label", group="specimen")).examples


def splits(examples):
    """Five folds, dealt twice. From a large table, small training sets are drawn, as a lab has."""
    grades = [each.grade for each in examples]
    specimens = [each.specimen for each in examples]
    if len(examples) > MOST_ROWS_FOR_FOLDS and len(set(specimens)) == len(examples):
        size = max(LEAST_ROWS_DRAWN, 6 * len(set(grades)))
        fresh = min(300, len(examples) - size)
        drawing = StratifiedShuffleSplit(5, train_size=size, test_size=fresh, random_state=1)
        yield from drawing.split(grades, grades)
        return
    for seed in (1, 2):
        dealing = StratifiedGroupKFold(5, shuffle=True, random_state=seed)
        yield from dealing.split(grades, grades, specimens)


def values_of(examples, names):
    rows = [[each.measurement.features.get(name) for name in names] for each in examples]
    return np.array(rows, float)


def figures(examples):
    """The mean of each of COLUMNS over the held-out samples, in percent."""
    found = defaultdict(list)
    for training_rows, fresh_rows in splits(examples):
        training = [examples[row] for row in training_rows]
        fresh = [examples[row] for row in fresh_rows]
        grades = [each.grade for each in training]
        model, data = trained(training)
        for example in fresh:
            verdict = model.judge(example.measurement)
            found["auto"].append(verdict.grade == example.grade)
            found["commonest"].append(max(sorted(grades), key=grades.count) == example.grade)
            found["reported"].append(model.validation.accuracy)
            found["declined"].append(verdict.grade is None)
            if verdict.grade:
                found["covered"].append(example.grade in verdict.possible_grades)
                found["in doubt"].append(len(verdict.possible_grades) > 1)
        for name, baseline in BASELINES.items():
            pipeline = make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), baseline)
            given = pipeline.fit(data.values, grades).predict(values_of(fresh, data.names))
            found[name] += list(given == [each.grade for each in fresh])
    return [100 * np.mean(found[column]) for column in COLUMNS]


def print_row(title, cells):
    print(f"| {title} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # of classes with fewer specimens than there are folds
    parser = argparse.ArgumentParser()
    parser.add_argument("data", nargs="*", type=Path)
    parser.add_argument("--recipe", help="for folders of height maps")
    arguments = parser.parse_args()
    paths = arguments.data or [SHARED / "labelled" / name for name in DEFAULT]
    print_row("set", COLUMNS)
    rows = []
    for path in paths:
        rows.append(figures(read(path, arguments.recipe)))
        print_row(path.stem, [f"{value:.1f}" for value in rows[-1]])
    print_row("mean", [f"{value:.1f}" for value in np.mean(rows, axis=0)])
