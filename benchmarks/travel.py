"""How a model that was trained on photos from one rig grades photos from other rigs.

    .venv/bin/python benchmarks/travel.py FOLDER

It shares its photos and measurements with heaps.py. A few heaps cannot show a small loss of
accuracy, so each score is also compared with the one that the heap's true surface gets.
"""

import sys
from pathlib import Path

import numpy as np
from heap_sets import SETS, TRAINING_SETS
from heaps import print_row, result_of
from msgspec import structs

from surfgrade.analysis.grading.examples import Example
from surfgrade.analysis.grading.training import ModelOptions, train_model
from surfgrade.analysis.recipes import load_recipe

RIGS = {"The same plant": "plant", "Other lamps, distances and files": "drawn", "Easy": "easy"}


def true_grade(name):
    return name.partition("-")[2][0]


def on_true_surface(result):
    """The measurement, with the true value of each feature that it gives and that has one."""
    features = {
        name: value if value is None or result.true.get(name) is None else result.true[name]
        for name, value in result.measured.features.items()
    }
    return structs.replace(result.measured, features=features)


def main(folder):
    examples = [
        Example(
            structs.replace(result_of(folder, name).measured, file=name), true_grade(name), name
        )
        for name in TRAINING_SETS
    ]
    model = train_model(examples, [load_recipe("powder")], ModelOptions()).model
    print_row("rig", "right", "wrong", "no grade", "score: mean difference", "worst")
    for label, start in RIGS.items():
        results = {name: result_of(folder, name) for name in SETS if name.startswith(start)}
        judged = {name: model.judge(result.measured) for name, result in results.items()}
        right = sum(each.grade == true_grade(name) for name, each in judged.items())
        declined = sum(each.grade is None for each in judged.values())
        scores = [
            (judged[name].score, model.judge(on_true_surface(result)).score)
            for name, result in results.items()
        ]
        differences = [abs(found - true) for found, true in scores if None not in (found, true)]
        counts = right, len(judged) - right - declined, declined
        print_row(
            label, *map(str, counts), f"{np.mean(differences):.2f}", f"{max(differences):.2f}"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
