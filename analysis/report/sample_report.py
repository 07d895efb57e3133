"""A report on measurements or verdicts: a summary, the method, and a section for each file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from msgspec import structs

from surfgrade.analysis.grading.stitch import verdict_of_fields
from surfgrade.analysis.grading.verdict import ReasonCode, Verdict
from surfgrade.analysis.measurement import Measurement
from surfgrade.analysis.parameter_names import (
    UNCERTAINTY_NOTE,
    tabulated,
    unit_of,
    with_uncertainties,
)
from surfgrade.analysis.quality.criteria import Criteria, SpecVerdict
from surfgrade.analysis.quality.limits import SCORE, Limit
from surfgrade.analysis.recipes import BUILT_IN, Recipe, load_recipe
from surfgrade.analysis.report import blocks
from surfgrade.analysis.report.blocks import Block, Heading, Table, Text, paragraph
from surfgrade.analysis.report.details import ReportDetails
from surfgrade.analysis.report.document import write_document
from surfgrade.analysis.report.drawing import Drawings
from surfgrade.analysis.report.field_maps import field_maps
from surfgrade.analysis.report.picture import number
from surfgrade.analysis.report.recipe_words import recipe_steps
from surfgrade.analysis.report.summary import (
    Result,
    batch_table,
    features_of_fields,
    sample_table,
    usual_features,
)
from surfgrade.analysis.report.surface_pictures import Pictures
from surfgrade.analysis.report.texture_plots import TextureFigure

_PLOTS = "Power spectral densities, material-ratio curves and the autocorrelation"


@dataclass(slots=True)
class Section:
    """One file: a single result, or one per field."""

    file: str
    results: list[Result]
    pictures: Pictures = field(default_factory=Pictures)


@dataclass(frozen=True, slots=True, kw_only=True)
class SampleReport:
    """All that a report says. Without a recipe, it describes the built-in ones that were used."""

    sections: Sequence[Section]
    errors: Sequence[str]  # of the files that could not be measured
    recipe: Recipe | None
    criteria: Criteria | None  # by which the files were judged
    details: ReportDetails

    def write(self, path: Path) -> None:
        """Write the report as HTML or as PDF, as the file's ending says."""
        content = [*self._summary(), *self._method()]
        chosen = self._chosen()
        plots = TextureFigure()
        for section in self.sections:
            content += self._section(section, chosen, plots)
        write_document(path, content, self.details, "Surface texture report")

    @property
    def _limits(self) -> dict[str, Limit]:
        return self.criteria.limits if self.criteria else {}

    def _results(self) -> Iterator[Result]:
        return (result for section in self.sections for result in section.results)

    def _chosen(self) -> list[str]:
        """The features that have limits or that the user asked for."""
        known = dict.fromkeys(name for result in self._results() for name in result.features)
        asked = self.details.chosen_from(known) if known else []
        return list(dict.fromkeys([*asked, *self._limits]))

    def _summary(self) -> Iterator[Block]:
        yield Heading("Summary")
        for error in self.errors:
            yield paragraph(f"Not measured: {error}", "bad")
        if not self.sections:
            return
        names = self._chosen() or usual_features(self._defined())
        if any(isinstance(each, Verdict) and each.score is not None for each in self._results()):
            names = list(dict.fromkeys([SCORE, *names]))
        wholes = [self._whole(section) for section in self.sections]
        if len(wholes) == 1:
            tag = " (simulated)" if wholes[0].simulated else ""
            yield blocks.Paragraph([Text(wholes[0].file, "strong"), Text(tag, "quiet")])
            if isinstance(wholes[0], Verdict):
                yield blocks.Paragraph(self._verdict(wholes[0]))
            yield sample_table(wholes[0], names, self._limits)
        else:
            yield batch_table(wholes, names, self._limits)
            for whole in wholes:
                if isinstance(whole, SpecVerdict) and whole.caution:
                    yield paragraph(f"Caution for {whole.file}: {whole.caution}.")
        for whole in wholes:
            if isinstance(whole, Measurement) and whole.reason and not whole.field:
                yield paragraph(f"Note on {whole.file}: {whole.reason}")
        yield paragraph("A dash stands for a value that is undefined.", "quiet")
        if any(whole.uncertainty for whole in wholes):
            yield paragraph(UNCERTAINTY_NOTE, "quiet")
        if any(section.results[0].field for section in self.sections):
            yield paragraph(
                "For a map in fields, a value is that of the field furthest outside or nearest to "
                "its limit. Without a limit, it is the mean of the fields.",
                "quiet",
            )

    def _defined(self) -> list[str]:
        values = (item for result in self._results() for item in result.features.items())
        return list(dict.fromkeys(name for name, value in values if value is not None))

    def _whole(self, section: Section) -> Result:
        """The file's one result, or a result that stands for all its fields."""
        first = section.results[0]
        if not first.field:
            return first
        judged = [each for each in section.results if isinstance(each, SpecVerdict)]
        verdicts = [each for each in section.results if isinstance(each, Verdict)]
        whole: Result = first
        if self.criteria and judged:
            whole = self.criteria.judge_fields(judged)
        elif verdicts:
            whole = verdict_of_fields(verdicts)
        return structs.replace(whole, features=features_of_fields(section.results, self._limits))

    def _method(self) -> Iterator[Block]:
        for recipe in [self.recipe] if self.recipe else self._built_in_recipes():
            yield from method_blocks(recipe)

    def _built_in_recipes(self) -> list[Recipe]:
        used = {each.recipe_digest for each in self._results() if isinstance(each, Measurement)}
        used |= {each.pictures.recipe.digest for each in self.sections if each.pictures.recipe}
        return [
            recipe
            for recipe in map(load_recipe, BUILT_IN)
            if any(map(recipe.version_with_digest, used))
        ]

    def _section(
        self, section: Section, chosen: list[str], plots: TextureFigure
    ) -> Iterator[Block]:
        first = section.results[0]
        pictures = section.pictures
        has_pictures = bool(pictures.drawings or pictures.relief or pictures.figures)
        yield Heading(section.file, "simulated" if first.simulated else "", has_pictures)
        if first.field:
            yield from self._fields(section, chosen)
        elif isinstance(first, Verdict):
            yield blocks.Paragraph(self._verdict(first))
            if first.resolution_um:
                yield paragraph(f"Resolution of the photos: {first.resolution_um:.0f} µm.", "quiet")
        else:
            yield paragraph(_conditions(first), "quiet")
        for region, spikes in (pictures.spikes or {}).items():
            yield paragraph(
                f"Removed as spikes{f' in region {region}' if region else ''}: {spikes.removed} of "
                f"{spikes.measured} measured points ({number(spikes.percent, 2)}%).",
                "quiet",
            )
        if pictures.drawings:
            yield from _height_map_blocks(pictures.drawings, plots)
        if pictures.relief:
            yield blocks.LargePicture(pictures.relief, "Shaded relief of the heap")
            yield paragraph("Lumps are ringed.", "quiet")
        for figure in pictures.figures:
            yield blocks.LargePicture(figure, figure.name)
        if not first.field:
            yield from _feature_tables(first)

    def _fields(self, section: Section, chosen: list[str]) -> Iterator[Block]:
        whole = self._whole(section)
        if isinstance(whole, Verdict):
            yield blocks.Paragraph([Text("All fields together: "), *self._verdict(whole)])
        fields = [(each.field, each) for each in section.results if each.field]
        size = f"{len(fields)} fields of {number(fields[0][0].side_mm)} mm"
        yield paragraph(f"{size}, laid out as they lie in the whole map.", "quiet")
        maps = field_maps(section.results, chosen)
        if maps.maps:
            yield maps
        for place, result in fields:
            remark = _remark(result)
            if remark:
                yield paragraph(f"Row {place.row}, column {place.column}: {remark}", "quiet")

    def _verdict(self, verdict: Verdict) -> list[Text]:
        parts = []
        if verdict.passed is not None:
            parts += [Text("PASS" if verdict.passed else "FAIL", "strong"), Text(". ")]
        if isinstance(verdict, SpecVerdict) and verdict.why not in (None, verdict.reason):
            parts.append(Text(f"Cause: {verdict.why}. ", "bad"))
        if verdict.grade:
            parts.append(Text(f"Grade {verdict.grade}", "strong"))
            parts.append(Text(f", confidence {number(verdict.confidence, 2)}"))
        elif self.criteria is None or self.criteria.model:
            parts.append(Text("No grade", "strong"))
        elif verdict.passed is None:
            parts.append(Text("No verdict", "strong"))
        if verdict.score is not None:
            parts.append(Text(f", score {number(verdict.score, 3)}"))
        if verdict.reason:
            parts.append(Text(f": {verdict.reason}"))
        if isinstance(verdict, SpecVerdict) and verdict.caution:
            stop = "" if parts[-1].words.endswith(". ") else ". "
            parts += [Text(stop), Text("Caution: ", "strong"), Text(f"{verdict.caution}.")]
        return parts


def method_blocks(recipe: Recipe) -> list[Block]:
    """Return a section that describes a recipe."""
    return [Heading(f"Method: recipe {recipe.name}"), blocks.Facts(recipe_steps(recipe))]


def _remark(result: Result) -> str | None:
    if isinstance(result, SpecVerdict) and result.why:
        return result.why
    if isinstance(result, Verdict) and result.reason_code == ReasonCode.QUANTITY:
        return None
    return result.reason


def _conditions(measurement: Measurement) -> str:
    facts = [
        f"Recipe {measurement.recipe}",
        f"{number(100 * measurement.valid_fraction)}% measured",
    ]
    if measurement.sampling_um:
        steps = dict.fromkeys(map(number, reversed(measurement.sampling_um)))
        facts.append(f"pitch {' × '.join(steps)} µm")
    if measurement.resolution_um:
        facts.append(f"resolution {measurement.resolution_um:.0f} µm")
    if measurement.reason:
        facts.append(measurement.reason)
    return "; ".join(facts) + "."


def _height_map_blocks(drawings: Drawings, plots: TextureFigure) -> Iterator[Block]:
    if drawings.bands:
        yield blocks.HeightPictures(drawings.bands)
    yield blocks.Plot(partial(plots.draw, drawings), _PLOTS)
    if drawings.defect_map is None:
        return
    yield blocks.LargePicture(drawings.defect_map, "The map with its defects ringed")
    rows = [
        [
            Text(f"{index}, {defect.kind}"),
            Text(number(defect.x_um / 1e3)),
            Text(number(defect.y_um / 1e3)),
            Text(number(defect.height_um, 3)),
            Text(number(defect.diameter_um, 3)),
        ]
        for index, defect in enumerate(drawings.numbered_defects, start=1)
    ]
    yield Table(["Defect", "x (mm)", "y (mm)", "Depth or height (µm)", "Diameter (µm)"], rows)


def _feature_tables(result: Result) -> Iterator[Block]:
    for columns in tabulated(with_uncertainties(result.features, result.uncertainty, number)):
        first_column, first_values = next(iter(columns.items()))
        rows = [
            [
                Text(name),
                *(Text(values.get(name) or number(None)) for values in columns.values()),
                Text(unit_of(f"{first_column}.{name}"), "quiet"),
            ]
            for name in first_values
        ]
        yield Table(["", *columns, ""], rows)
