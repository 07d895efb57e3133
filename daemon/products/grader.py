"""Turns a sample's measurement into its verdict, by its line's checks and its product's rules."""

from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.grading.verdict import Verdict
from surfgrade.analysis.grading.versions import would_measure_alike
from surfgrade.analysis.measurement import MeasuredField, Measurement
from surfgrade.analysis.quality.criteria import Criteria, SpecVerdict
from surfgrade.analysis.recipes import Recipe
from surfgrade.analysis.sample_input import BUILT_IN_ENGINE
from surfgrade.daemon.process.alarms import Alarms
from surfgrade.daemon.products.catalogue import Catalogue, Rules
from surfgrade.daemon.products.drift import Drift
from surfgrade.daemon.products.models import Absent, why_unsuitable
from surfgrade.daemon.products.stitches import field_grades
from surfgrade.daemon.store import history
from surfgrade.daemon.store.database import Database
from surfgrade.daemon.store.gradings import Grading
from surfgrade.daemon.store.sample_row import Sample
from surfgrade.daemon.store.samples import verdict_change
from surfgrade.protocols.commands import Regrade
from surfgrade.protocols.events import FailedEvent, GradeEvent, RegradeEvent
from surfgrade.protocols.products import Limit

_MOST_FORESEEN = 200  # samples of a regrade, whose new verdicts are worked out before it starts


class Grader:
    """Grades for all lines, on the grading thread. The main loop may call only `recipe_for`."""

    def __init__(
        self, catalogue: Catalogue, database: Database, drift: Drift, alarms: Alarms
    ) -> None:
        self._catalogue = catalogue
        self._database = database
        self._drift = drift
        self._alarms = alarms

    def recipe_for(self, line: str, product: str | None) -> Recipe:
        """The recipe by which a sample is measured now."""
        return self._catalogue.rules_for(line, product).recipe

    def refresh(self) -> None:
        """Read the models that have changed, and raise or clear their alarms."""
        for line in self._catalogue.lines:
            for file in self._catalogue.model_files(line):
                file.refresh()
            self._update_alarm(line)

    def must_wait(self, sample: Sample) -> bool:
        """Whether the sample's verdict depends on something that is not there at present."""
        if self._drift.is_undecided(sample):
            return True
        if sample.reference and not sample.repeat:
            return False
        file = self._catalogue.rules_for(sample.line, sample.product).model_file
        content = file.refresh() if file else None
        return isinstance(content, Absent) and content.makes_samples_wait

    def has_new_recipe(self, sample: Sample, measurement: Measurement) -> bool:
        """Whether the sample's product was given another recipe while it was being measured."""
        rules = self._catalogue.rules_for(sample.line, sample.product)
        return rules.version is not None and not self.is_current(sample, measurement)

    def is_current(self, sample: Sample, measurement: Measurement) -> bool:
        """Whether measuring the sample again would give the same features."""
        recipe = self.recipe_for(sample.line, sample.product)
        if sample.engine == BUILT_IN_ENGINE:
            return measurement.recipe_digest == recipe.digest
        return recipe.version_with_digest(measurement.recipe_digest) is not None

    def grade(
        self, sample: Sample, measurement: Measurement, fields: Sequence[MeasuredField]
    ) -> Grading:
        """Call this only when `must_wait` has just said no."""
        if verdict := self._drift.verdict(sample, measurement):
            if not sample.reference:  # so that nobody grades a drifted line's features later
                measurement = structs.replace(
                    measurement, reason=measurement.reason or verdict.reason
                )
            return _ungraded(verdict, measurement, fields)
        rules = self._catalogue.rules_for(sample.line, sample.product)
        if rules.loaded:
            self._catalogue.copies.keep(rules.loaded)  # events name their model by its digest
        if rules.model_file and not rules.loaded and not rules.has_limits:
            rules.model_file.needed_by.add(sample.product)
        self._update_alarm(sample.line)
        grading = _by_rules(rules, sample.product, measurement, fields)
        return _as_repeat(grading, sample) if sample.repeat else grading

    def regrade_refusal(self, which: Regrade) -> str | None:
        """Why that regrade would only replace grades with none, or needs a reason."""
        for product in history.products_to_regrade(self._database, which):
            file = self._catalogue.rules_for(which.line, product).model_file
            content = file.refresh() if file else None
            rules = self._catalogue.rules_for(which.line, product)
            problem = _why_unusable(rules, product)
            is_broken = isinstance(content, Absent) and content.makes_samples_wait
            if problem and (is_broken or history.had_a_model(self._database, which, product)):
                return f"nothing was queued, because the samples would lose their grades: {problem}"
        change = None if which.reason else self._foreseen_change(which)
        if change:
            return f"nothing was queued, because {change}: give the reason for it with --reason"
        return None

    def _foreseen_change(self, which: Regrade) -> str | None:
        """Judge stored features by today's rules. `Samples.grade` stops what this cannot see."""
        for event in history.results_to_regrade(self._database, which, _MOST_FORESEEN):
            if isinstance(event, FailedEvent) or event.fields:
                continue
            rules = self._catalogue.rules_for(which.line, event.product)
            if would_measure_alike(rules.recipe, event.recipe_digest, event.features.get):
                grading = _by_rules(rules, event.product, measurement_of(event), [])
                if change := verdict_change(event, grading.verdict.passed):
                    return change
        return None

    def _update_alarm(self, line: str) -> None:
        faults = []
        for file in self._catalogue.model_files(line):
            # A product that has been given limits or a model of its own no longer needs the file.
            needing = {each: self._catalogue.rules_for(line, each) for each in file.needed_by}
            file.needed_by = {
                product
                for product, rules in needing.items()
                if not rules.loaded and not rules.has_limits
            }
            content = file.content
            if isinstance(content, Absent) and (content.makes_samples_wait or file.needed_by):
                faults.append((file.path, content))
        if not faults:
            self._alarms.clear("model", line=line)
            return
        path, absent = max(faults, key=lambda fault: fault[1].makes_samples_wait)
        cause = f"The model's file is {path}."
        self._alarms.activate("model", absent.code, cause, line=line, detail=absent.detail)


def measurement_of(event: GradeEvent | RegradeEvent) -> Measurement:
    """The measurement that an event holds."""
    return Measurement(
        file=event.sample_id,
        recipe=event.recipe,
        recipe_digest=event.recipe_digest,
        features=event.features,
        valid_fraction=event.valid_fraction,
        sampling_um=event.sampling_um,
        resolution_um=event.resolution_um,
        uncertainty=event.uncertainty,
        side_mm=event.side_mm,
        simulated=event.simulated,
        reason=event.unsound,
    )


def _by_rules(
    rules: Rules, product: str | None, measurement: Measurement, fields: Sequence[MeasuredField]
) -> Grading:
    loaded = rules.loaded
    try:
        if not loaded and not rules.spec.limits:
            raise InputError(_nothing_to_judge_by(rules, product))
        criteria = Criteria(rules.spec, loaded.model if loaded else None)
    except InputError as error:  # a model's file in station.toml can change under a score's limit
        verdict = Verdict.on(measurement, reason=measurement.reason or str(error))
        return replace(_ungraded(verdict, measurement, fields), product_version=rules.version)
    parts = [field.measurement for field in fields]
    whole, of_fields = criteria.judge_stitch(measurement, parts, product)
    if whole.grade is None and whole.reason is None:  # an event has a grade, or else a reason
        reason = whole.why or "all limits are met"
        whole = structs.replace(whole, reason=reason)
    return Grading(
        measurement=measurement,
        verdict=whole,
        model=loaded.digest if loaded else None,
        product_version=rules.version,
        limits={name: Limit(each.min, each.max) for name, each in criteria.limits.items()},
        fields=field_grades(fields, of_fields),
    )


def _ungraded(
    verdict: Verdict, measurement: Measurement, fields: Sequence[MeasuredField]
) -> Grading:
    parts = [field.measurement for field in fields]
    of_fields = [Verdict.on(part, reason=part.reason or verdict.reason) for part in parts]
    return Grading(
        measurement=measurement,
        verdict=SpecVerdict(**structs.asdict(verdict)),
        fields=field_grades(fields, of_fields),
    )


def _as_repeat(grading: Grading, sample: Sample) -> Grading:
    """A study's heap keeps its score and limits. It neither passes nor fails."""
    reason = f"measurement {sample.repeat} of {sample.reference}"
    verdict = structs.replace(
        grading.verdict,
        passed=None,
        why=None,
        violations=[],
        near_limits=[],
        caution=None,
        reason=reason,
    )
    return replace(grading, verdict=verdict)


def _nothing_to_judge_by(rules: Rules, product: str | None) -> str:
    if rules.model_file is None:
        return f"no model for product {product}, and no limits: see `surfgrade products set`"
    return (
        "no model or limits yet, so it is only measured: `surfgrade products set` gives limits, "
        f"and `surfgrade train` makes {rules.model_file.path.name}"
    )


def _why_unusable(rules: Rules, product: str | None) -> str | None:
    """Why the rules can grade no sample at all. A stored product may do without a model."""
    file = rules.model_file
    if rules.loaded and file:
        problem = why_unsuitable(rules.loaded.model, product, rules.recipe)
        return problem and f"{file.path} {problem}"
    absent = file.content if file else None
    if isinstance(absent, Absent) and (absent.makes_samples_wait or not rules.has_limits):
        return f"the model cannot be used ({absent.detail})"
    return None if rules.has_limits else _nothing_to_judge_by(rules, product)
