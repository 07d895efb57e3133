"""An estimate of how a model that was trained on one rig grades on other rigs.

    .venv/bin/python benchmarks/travel.py FOLDER

Rendering photos of a hundred heaps for each rig would take hours. So the heaps are measured on
their true surfaces. Each feature is then given the relative error that heaps.py found for a heap of
the same class on that rig, with the resolution and uncertainty that were stated there.
"""

import sys
from pathlib import Path

import numpy as np
from heaps import print_row, result_of, true_features
from msgspec import structs

from surfgrade.analysis.grading.examples import Example
from surfgrade.analysis.grading.training import ModelOptions, train_model
from surfgrade.analysis.recipes import load_recipe
from surfgrade.simulators.heaps import CLASS_LEVELS, Heap

HEAPS_A_CLASS = 24  # Half of them are for training.
AXIS_MM = np.arange(-66, 66, 0.08)
RIGS = {
    "The same plant": ["plant-0", "plant-1", "plant-2", "plant-3"],
    "Other lamps, distances and files": ["drawn-0", "drawn-1", "drawn-2-raw", "drawn-3"],
    "The easy rig": ["easy-2"] * 4,
    "The second renderer's plant": ["other-plant"] * 4,
}


def as_measured(true, result):
    """The features `true`, with the errors and the uncertainty of `result`."""
    features = dict.fromkeys(result.measured.features)  # Colour and specks have no true value.
    uncertainty = {}
    for name, value in result.measured.features.items():
        if value is None or true.get(name) is None or result.true[name] is None:
            continue
        # A skewness or a count may be near zero, where a relative error means nothing.
        is_added = name.endswith("Ssk") or "lumps_over" in name
        scale = 1 if is_added else true[name] / result.true[name]
        features[name] = max(true[name] + scale * (value - result.true[name]), min(true[name], 0))
        uncertainty[name] = scale * result.measured.uncertainty[name]
    return structs.replace(
        result.measured, features=features, uncertainty=uncertainty, simulated=True
    )


def main(folder):
    heaps = []
    for number in range(HEAPS_A_CLASS):
        for grade in CLASS_LEVELS:
            heap = Heap.of_class(grade, 9400 + 4 * number + int(grade))
            heaps.append((grade, true_features(heap.heights_mm(AXIS_MM, AXIS_MM), 0.08)))
    half = len(heaps) // 2

    def on_rig(names, chosen):
        results = [result_of(folder, name) for name in names]
        return [(grade, as_measured(true, results[int(grade)])) for grade, true in chosen]

    examples = [
        Example(structs.replace(measured, file=str(number)), grade, str(number))
        for number, (grade, measured) in enumerate(on_rig(RIGS["The same plant"], heaps[:half]))
    ]
    model = train_model(examples, [load_recipe("powder")], ModelOptions()).model
    print_row("rig", "right", "wrong", "no grade")
    for label, names in RIGS.items():
        given = [
            (model.judge(measured).grade, grade) for grade, measured in on_rig(names, heaps[half:])
        ]
        right = sum(found == grade for found, grade in given)
        declined = sum(found is None for found, _ in given)
        print_row(label, str(right), str(len(given) - right - declined), str(declined))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
