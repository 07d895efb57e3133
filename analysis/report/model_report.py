"""One HTML file on a model: how it validated, how it decides, and what it was trained on."""

from pathlib import Path

import msgspec

from surfgrade.analysis.grading.advice import more_specimens
from surfgrade.analysis.grading.classifiers import DecisionTree
from surfgrade.analysis.grading.dataset import Dataset
from surfgrade.analysis.grading.model import Model
from surfgrade.analysis.grading.summary import d_prime_rows, paper_rows, summary
from surfgrade.analysis.report import model_plots
from surfgrade.analysis.report.page import write_page

_GROUPS_OF_A_QUANTITY = ["lower third", "middle third", "upper third"]


def write_model_report(path: Path, model: Model, data: Dataset) -> None:
    """Write the report on a model that was trained on `data`."""
    classifier = model.classifier
    classes = model.grades or _GROUPS_OF_A_QUANTITY
    tree = None
    if isinstance(classifier, DecisionTree):
        tree = model_plots.tree(classifier, model.grades)
    write_page(
        path,
        "model.html",
        model=model,
        recipe=msgspec.json.encode(model.recipe).decode() if model.recipe else None,
        summary=summary(model),
        d_primes=d_prime_rows(model),
        papers=paper_rows(model),
        scores=model_plots.held_out(model, model.held_out) if model.held_out else None,
        curve=model_plots.learning_curve(model.validation),
        advice=more_specimens(model),
        tree=tree,
        components=model_plots.components(data.filled(), classes, as_paper=model.method == "svm"),
        distributions=model_plots.distributions(data, classifier.features, classes),
    )
