"""Turns a sample's measurement into its verdict, by its line's checks and its product's model."""

from collections.abc import Callable, Sequence
from pathlib import Path

from surfgrade.analysis.grading.verdict import Verdict
from surfgrade.analysis.measurement import MeasuredField, Measurement
from surfgrade.analysis.recipes import Recipe
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.process.alarms import Alarms
from surfgrade.daemon.products.drift import Drift
from surfgrade.daemon.products.models import Absent, LineModels, Loaded, ModelFile
from surfgrade.daemon.products.stitches import judge_stitch
from surfgrade.daemon.store import history
from surfgrade.daemon.store.database import Database
from surfgrade.daemon.store.gradings import Grading
from surfgrade.daemon.store.outcomes import ModelFiles
from surfgrade.daemon.store.samples import Sample
from surfgrade.protocols.commands import Regrade

Judge = Callable[[Measurement], Verdict]


class Grader:
    """Grades for all lines, on the grading thread.

    The main loop may call only `recipe_for` and `model_digest`, which touch no file.
    """

    def __init__(self, config: Config, database: Database, drift: Drift, alarms: Alarms) -> None:
        self._database = database
        self._drift = drift
        self._alarms = alarms
        self._copies = Path(config.data, "models")
        seen_files = ModelFiles(database)
        self._lines = {name: LineModels(line, seen_files) for name, line in config.lines.items()}

    def recipe_for(self, line: str, product: str | None) -> Recipe:
        return self._lines[line].recipe_for(product)

    def model_digest(self, line: str) -> str | None:
        """Of the model for the line's default product."""
        loaded = self._lines[line].loaded_for(None)
        return loaded.digest if loaded else None

    def refresh(self) -> None:
        """Read the models that have changed, and raise or clear their alarms."""
        for name, models in self._lines.items():
            for file in models.files:
                file.refresh()
            self._update_alarm(name)

    def must_wait(self, sample: Sample) -> bool:
        """Whether the sample's verdict depends on something that is not there at present."""
        if self._drift.is_undecided(sample):
            return True
        file = self._model_file(sample)
        content = file.refresh() if file else None
        return isinstance(content, Absent) and content.makes_samples_wait

    def grade(
        self, sample: Sample, measurement: Measurement, fields: Sequence[MeasuredField]
    ) -> Grading:
        """Call this only when `must_wait` has just said no."""
        digest = None
        verdict = self._drift.verdict(sample, measurement)
        if verdict:
            judge = _no_grade(verdict.reason)
        else:
            judge, digest = self._judge_for(sample)
            verdict = judge(measurement)
        verdict, field_grades = judge_stitch(verdict, fields, judge)
        return Grading(measurement=measurement, verdict=verdict, model=digest, fields=field_grades)

    def regrade_refusal(self, which: Regrade) -> str | None:
        """Why that regrade would only replace grades with none."""
        models = self._lines[which.line]
        for product in history.products_to_regrade(self._database, which):
            file = models.file_for(product)
            content = file.refresh() if file else None
            problem = _why_unusable(file, product, models.recipe_for(product))
            is_broken = isinstance(content, Absent) and content.makes_samples_wait
            if problem and (is_broken or history.had_a_model(self._database, which, product)):
                return f"nothing was queued, because the samples would lose their grades: {problem}"
        return None

    def _model_file(self, sample: Sample) -> ModelFile | None:
        return None if sample.reference else self._lines[sample.line].file_for(sample.product)

    def _judge_for(self, sample: Sample) -> tuple[Judge, str | None]:
        """The function that judges the sample and its fields, and the digest of its model."""
        file = self._model_file(sample)
        if file is None:
            return _no_grade(_unknown_product(sample.product)), None
        file.was_needed = True
        self._update_alarm(sample.line)
        loaded = file.content
        if isinstance(loaded, Absent):
            reason = (
                f"no model yet, so it is only measured: `surfgrade train` makes {file.path.name}"
            )
            return _no_grade(reason), None
        self._keep_copy(loaded)
        return lambda measurement: loaded.model.judge(measurement, sample.product), loaded.digest

    def _keep_copy(self, loaded: Loaded) -> None:
        """Events name their model by its digest, so every model that has graded is kept."""
        copy = self._copies / f"{loaded.digest}.json"
        if not copy.exists():
            self._copies.mkdir(exist_ok=True)
            loaded.model.save(copy)

    def _update_alarm(self, line: str) -> None:
        faults = [
            (file.path, file.content)
            for file in self._lines[line].files
            if isinstance(file.content, Absent)
            and (file.content.makes_samples_wait or file.was_needed)
        ]
        if not faults:
            self._alarms.clear("model", line=line)
            return
        path, absent = max(faults, key=lambda fault: fault[1].makes_samples_wait)
        cause = f"The model's file is {path}."
        self._alarms.activate("model", absent.code, cause, line=line, detail=absent.detail)


def _no_grade(reason: str | None) -> Judge:
    return lambda measurement: Verdict.on(measurement, reason=measurement.reason or reason)


def _unknown_product(product: str | None) -> str:
    return f"no model for product {product}: add it to the line's models in station.toml"


def _why_unusable(file: ModelFile | None, product: str | None, recipe: Recipe) -> str | None:
    """Why the model can grade no sample at all of that product and recipe."""
    if file is None:
        return _unknown_product(product)
    if isinstance(file.content, Absent):
        return f"the model cannot be read ({file.content.detail})"
    model = file.content.model
    if not model.recipe or model.recipe.digest != recipe.digest:
        return f"{file.path} was not trained with the line's recipe, {recipe.name}"
    if model.product and product and model.product.casefold() != product.casefold():
        return f"{file.path} is for product {model.product}, and the samples are {product}"
    return None
