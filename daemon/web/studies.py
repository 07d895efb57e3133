"""Makes the dashboard's studies. It needs SciPy and Matplotlib, so it is loaded on first use."""

import threading
from collections import Counter
from dataclasses import dataclass

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.grading.versions import by_same_recipe
from surfgrade.analysis.parameter_names import unit_of
from surfgrade.analysis.quality import correlation, summaries
from surfgrade.analysis.quality.agreement import Rating, agreement_of
from surfgrade.analysis.quality.capability import capability_of
from surfgrade.analysis.quality.gauge import Reading, gauge_study
from surfgrade.analysis.quality.limits import Limit
from surfgrade.analysis.quality.summaries import Summary
from surfgrade.analysis.quality.type1 import type1_study
from surfgrade.analysis.report import study_plots
from surfgrade.daemon.store import panel
from surfgrade.daemon.store.queries import folded
from surfgrade.daemon.store.study_samples import StudySample
from surfgrade.daemon.web.dashboard import Dashboard
from surfgrade.daemon.web.study_data import StudyData, StudyQuery

Made = tuple[Summary, str | None]  # with the URL of its plot
_MODEL = "the model"
_matplotlib_lock = threading.Lock()  # its style is global


@dataclass(frozen=True, slots=True)
class Study:
    """A finished study."""

    summary: Summary
    plot_url: str | None


def make_study(dashboard: Dashboard, asked: StudyQuery, data: StudyData) -> Study:
    """Raises InputError, with what to do, if these samples cannot give the study."""
    maker = _Maker(dashboard, asked, data)
    makers = {
        "capability": maker.capability,
        "gauge": maker.gauge,
        "repeatability": maker.repeatability,
        "agreement": maker.agreement,
        "process": maker.process,
    }
    with _matplotlib_lock:
        summary, plot_url = makers[asked.study]()
    notes = summary.notes + maker.notes
    if any(sample.event.simulated for sample in maker.samples):
        notes.append("These samples are simulated.")
    return Study(summary._replace(notes=notes), plot_url)


class _Maker:
    """Narrows the samples for one study, and notes all that it leaves out."""

    def __init__(self, dashboard: Dashboard, asked: StudyQuery, data: StudyData) -> None:
        self._dashboard = dashboard
        self._asked = asked
        self._data = data
        self.samples = data.samples
        self.notes: list[str] = []
        unit = unit_of(data.quantity)
        self._label = f"{data.quantity} ({unit})" if unit else data.quantity

    def capability(self) -> Made:
        limit = self._data.limit
        if (limit.min, limit.max) == (None, None):
            raise InputError(f"the product has no limit on {self._data.quantity}: enter one above")
        self._keep_comparable()
        study = capability_of(self._values(), Limit(limit.min, limit.max))
        return summaries.of_capability(study), study_plots.capability(study, self._label)

    def gauge(self) -> Made:
        self._keep_comparable()
        counts = Counter(folded(each.event.sample_id) for each in self.samples)
        is_repeated = [counts[folded(each.event.sample_id)] > 1 for each in self.samples]
        self._keep(is_repeated, "their id was measured only once")
        if len({folded(each.event.sample_id) for each in self.samples}) < 2:
            raise InputError("measure at least two parts twice or more, each under its own id")
        readings = []
        spellings: dict[str | None, str] = {}
        for sample, value in zip(self.samples, self._values(), strict=True):
            event = sample.event
            part = spellings.setdefault(folded(event.sample_id), event.sample_id)
            operator = (event.lot or "no lot").strip() if self._asked.operators_are_lots else ""
            readings.append(Reading(part, operator, value))
        study = gauge_study(readings, tolerance=self._tolerance())
        return summaries.of_gauge(study), study_plots.gauge(study, readings, self._label)

    def repeatability(self) -> Made:
        if not self._data.reference:
            raise InputError(
                "this line has no checks of a reference artefact, and no repeatability study"
            )
        self._keep_comparable()
        study = type1_study(self._values(), tolerance=self._tolerance())
        return summaries.of_type1(study), study_plots.type1(study, self._label)

    def process(self) -> Made:
        name = self._data.value
        if not name:
            raise InputError(
                "these samples have no process values: send them with the trigger or from the "
                "plant, or add them with `surfgrade import-table`"
            )
        self._keep_comparable()
        self._keep([name in each.values for each in self.samples], f"they have no {name}")
        x = [each.values[name] for each in self.samples]
        y = self._values()
        if len(x) < correlation.LEAST_PAIRS or len(set(x)) == 1 or len(set(y)) == 1:
            raise InputError(
                f"this needs at least {correlation.LEAST_PAIRS} samples, in which both {name} "
                f"and {self._data.quantity} vary"
            )
        study = correlation.correlation_of(x, y)
        return correlation.summary_of(study), study_plots.scatter(study, name, self._label)

    def agreement(self) -> Made:
        numbers = [each.event.acquisition for each in self.samples]
        entries = panel.entries_by_sample(self._dashboard.data, numbers)
        names = {folded(each.panellist): each.panellist for own in entries.values() for each in own}
        votes = {number: panel.votes_of(entries.get(number, [])) for number in numbers}
        # A panellist who graded only a few would leave hardly any sample that all have graded.
        counts = Counter(name for of_sample in votes.values() for name in of_sample)
        raters = [name for name, count in counts.items() if 2 * count >= max(counts.values())]
        for name in sorted(counts.keys() - raters):
            self.notes.append(f"{names[name]} graded only {counts[name]}, and is left out.")
        is_complete = [votes[number].keys() >= set(raters) for number in numbers]
        self._keep(is_complete, "not every panellist has graded them")
        ratings = []
        for sample in self.samples:
            number = sample.event.acquisition
            ratings += [Rating(str(number), names[name], votes[number][name]) for name in raters]
        has_model = any(each.event.grade for each in self.samples)
        if has_model and _MODEL not in raters:
            for event in (each.event for each in self.samples):
                ratings.append(Rating(str(event.acquisition), _MODEL, event.grade or "no grade"))
            self.notes.append("Samples that the model was trained on overestimate its agreement.")
        if len(self.samples) < 2 or len({each.rater for each in ratings}) < 2:
            raise InputError(
                "under Panel, have at least two samples graded by two panellists, or by one "
                "panellist and a model"
            )
        study = agreement_of(ratings)
        return summaries.of_agreement(study), study_plots.agreement(study)

    def _keep_comparable(self) -> None:
        quantity = self._data.quantity
        self._keep([not each.event.unsound for each in self.samples], "they were measured badly")
        has_value = [self._value(each) is not None for each in self.samples]
        self._keep(has_value, f"they have no {quantity}")
        if not self.samples:
            raise InputError(f"no sample in this selection has a sound value of {quantity}")
        is_like_last = [self._are_alike(each, self.samples[-1]) for each in self.samples]
        self._keep(is_like_last, "they differ from the last in recipe, model or being simulated")

    def _are_alike(self, sample: StudySample, other: StudySample) -> bool:
        a = sample.event
        b = other.event
        if a.simulated != b.simulated or not by_same_recipe(a, b):
            return False
        is_score = self._data.quantity == "score"
        return not is_score or self._dashboard.models.have_same_scores(a.model, b.model)

    def _keep(self, is_kept: list[bool], why_not: str) -> None:
        if left_out := is_kept.count(False):
            self.notes.append(f"{left_out} of {len(is_kept)} samples are left out: {why_not}.")
        self.samples = [each for each, kept in zip(self.samples, is_kept, strict=True) if kept]

    def _value(self, sample: StudySample) -> float | None:
        quantity = self._data.quantity
        return sample.event.score if quantity == "score" else sample.event.features.get(quantity)

    def _values(self) -> list[float]:
        return [value for value in map(self._value, self.samples) if value is not None]

    def _tolerance(self) -> float | None:
        limit = self._data.limit
        if limit.min is None or limit.max is None:
            return None
        if limit.max <= limit.min:
            raise InputError("the upper limit must be above the lower limit")
        return limit.max - limit.min
