"""Small labelled sets whose truth is known by construction."""

import numpy as np

import surfgrade
from surfgrade.analysis.grading.examples import Example
from surfgrade.analysis.grading.training import ModelOptions, train_model
from surfgrade.analysis.recipes import load_recipe

RAW = load_recipe("raw")
NAMES = list("abcdef")


def measured(values, **changes):
    fields = {"recipe": "raw", "recipe_digest": RAW.digest, "sampling_um": (5.0, 5.0)}
    features = {n: None if np.isnan(v) else float(v) for n, v in zip(NAMES, values, strict=True)}
    return surfgrade.Measurement(**{**fields, "features": features, **changes})


def clusters(seed, classes, each=12):
    rng, labels = np.random.default_rng(seed), np.repeat(np.arange(classes), each)
    return rng.normal(0, 1.5, (classes, 6))[labels] + rng.normal(size=(len(labels), 6)), labels


def ladder(seed, each, sd=0.3, grades=4):
    """Every feature is 10 plus the grade, with independent noise."""
    labels = np.tile(np.arange(grades), each)
    return np.random.default_rng(seed).normal(10 + labels[:, None], sd, (len(labels), 6)), labels


def trained(values, grades, method="auto", specimens=None, **options):
    specimens = range(len(grades)) if specimens is None else specimens
    examples = [
        Example(measured(row), grade if "quantity" in options else str(grade), str(specimen))
        for row, grade, specimen in zip(values, grades, specimens, strict=True)
    ]
    return train_model(examples, [RAW], ModelOptions(method=method, **options)).model
