"""The child process in which the dashboard trains a product's model. See daemon/web/trainings.py.

It measures and trains as `surfgrade train` does for a station's config.
"""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec
from msgspec import structs

from surfgrade.analysis.documents import save_json
from surfgrade.analysis.errors import InputError
from surfgrade.analysis.grading import retraining, summary, training
from surfgrade.analysis.grading.examples import Example
from surfgrade.analysis.grading.model import Model, load_model
from surfgrade.analysis.recipes import Recipe
from surfgrade.api.measurer import Given
from surfgrade.api.quantity_samples import station_recipe
from surfgrade.api.training_samples import MeasuringOptions, labelled_examples
from surfgrade.daemon.config.station import Config, config_from
from surfgrade.daemon.process.clock import timestamp
from surfgrade.daemon.products.models import why_unsuitable
from surfgrade.daemon.store import history
from surfgrade.daemon.store.queries import folded
from surfgrade.daemon.web import trainings
from surfgrade.daemon.web.trainings import Progress, TrainingJob, TrainingRequest
from surfgrade.processes import connect_to_parent

_MOST_DIFFERENCES = 50
_NICENESS = 10  # below the workers, whose verdicts people wait for


def train_candidate(job: TrainingJob, report: Callable[[Progress], None]) -> None:
    """Write the new model and its comparison into the job's folder, or raise InputError."""
    request = job.request
    config = config_from(msgspec.json.decode(job.config))
    recipe = station_recipe(config, request.line, request.product)
    examples = _examples(config, request, recipe, report)
    report(Progress("training and validating"))
    present = _present_model(request, recipe)
    order = request.order or retraining.order_to_keep(present, examples)
    options = training.ModelOptions(order=order, product=request.product)
    model, _ = training.train_model(examples, [recipe], options)
    keeps_scale = False
    if present:
        model, keeps_scale = _with_thresholds_of(present, model, examples)
    report(Progress("comparing the models"))
    # A model of the other recipe version cannot grade these measurements. Its limits still count.
    rival = None if present and why_unsuitable(present, request.product, recipe) else present
    candidate = structs.replace(
        _compared(request, model, rival, examples, keeps_scale=keeps_scale),
        recipe_digest=recipe.digest,
        own_limits=present.limits if present else (None, None),
    )
    folder = Path(job.folder)
    folder.mkdir(parents=True, exist_ok=True)
    model.save(folder / trainings.MODEL_FILE)
    save_json(folder / trainings.CANDIDATE_FILE, candidate)


def _examples(
    config: Config, request: TrainingRequest, recipe: Recipe, report: Callable[[Progress], None]
) -> list[Example]:
    """As in `train`, samples without a product are used only if no sample names one."""
    of_line = [each for each in history.labelled_samples(config) if each.line == request.line]
    wanted = folded(request.product) if any(each.sample.product for each in of_line) else None
    labelled = [each for each in of_line if folded(each.sample.product) == wanted]
    if not labelled:
        raise InputError(f"no sample of {request.product} has a grade from the panel yet")

    def report_count(done: int) -> None:
        report(Progress(f"{done} of {len(labelled)} samples measured", done / len(labelled)))

    report_count(0)
    options = MeasuringOptions(
        recipe=recipe,
        field_mm=None,
        given=Given(),
        cache=True,
        scheduler=None,
        progress=False,
        on_measured=report_count,
    )
    return labelled_examples(config, labelled, options)


def _present_model(request: TrainingRequest, recipe: Recipe) -> Model | None:
    """A model that is damaged, or is for something else, must not prevent its replacement."""
    if not request.present_model:
        return None
    try:
        model = load_model(Path(request.present_model))
    except InputError:
        return None
    as_trained = recipe.at_version(model.recipe.version) if model.recipe else recipe
    return None if why_unsuitable(model, request.product, as_trained) else model


def _with_thresholds_of(
    present: Model, model: Model, examples: Sequence[Example]
) -> tuple[Model, bool]:
    """Keep thresholds that were moved, and say whether the scores keep their meaning.

    The limits on the score are left to the product, where its page can change them.
    """
    if not retraining.keeps_scale(present, model, examples):
        return model, False
    try:
        without_limits = structs.replace(present, limits=(None, None))
        return retraining.with_settings_of(without_limits, model, examples), True
    except retraining.ModelNotReplaced:
        return model, False


def _compared(
    request: TrainingRequest,
    model: Model,
    present: Model | None,
    examples: Sequence[Example],
    *,
    keeps_scale: bool,
) -> trainings.Candidate:
    present_right: Counter[str | None] = Counter()
    differences = []
    for example in examples if present else []:
        assert present
        panel = str(example.grade)
        before = present.judge(example.measurement).grade
        after = model.judge(example.measurement).grade
        if folded(before) == folded(panel):
            present_right[folded(panel)] += 1
        if folded(before) != folded(after):
            difference = trainings.Difference(
                sample_id=example.sample, panel=panel, present=before, new=after
            )
            differences.append(difference)
    rows = zip(model.grades, model.validation.confusion, strict=True)
    tallies = [
        trainings.GradeTally(
            grade=grade,
            samples=sum(given),
            present_right=present_right[folded(grade)] if present else None,
            new_right=given[place],
        )
        for place, (grade, given) in enumerate(rows)
    ]
    return trainings.Candidate(
        digest=model.digest,
        recipe_digest=model.recipe.digest if model.recipe else "",
        time=timestamp(),
        by=request.by,
        summary=[" ".join(item) for item in summary.headline(model) + summary.remarks(model)],
        tallies=tallies,
        differences=differences[:_MOST_DIFFERENCES],
        difference_count=len(differences),
        scores=dict(zip(model.grades, model.scale.numbers, strict=True)) if model.scale else {},
        is_usable=not model.needs_acceptance,
        keeps_scale=keeps_scale,
        present_digest=present.digest if present else None,
        present_file=request.present_model,
        own_limits=present.limits if present else (None, None),
    )


def _serve() -> None:
    parent = connect_to_parent()
    os.nice(_NICENESS)

    def report(progress: Progress) -> None:
        parent.send(msgspec.json.encode(progress))

    for message in parent:
        try:
            train_candidate(msgspec.json.decode(message, type=TrainingJob), report)
        except (InputError, OSError) as error:
            report(Progress("failed", is_over=True, failure=str(error)))
        else:
            report(Progress("done", is_over=True))


if __name__ == "__main__":
    _serve()
