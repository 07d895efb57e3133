"""A report on a comparison: the largest differences, overlaid spectra, and every feature."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from surfgrade.analysis.parameter_names import unit_of
from surfgrade.analysis.quality.comparison import Comparison
from surfgrade.analysis.quality.comparison_tables import LEGEND, largest_differences, mean_and_sd
from surfgrade.analysis.recipes import Recipe
from surfgrade.analysis.report.blocks import Block, Facts, Heading, Plot, Table, Text, paragraph
from surfgrade.analysis.report.details import ReportDetails
from surfgrade.analysis.report.document import write_document
from surfgrade.analysis.report.sample_report import method_blocks
from surfgrade.analysis.report.texture_plots import overlaid_psds
from surfgrade.analysis.texture.psd import Psd

_FEATURES_PER_PAIR = 10


def write_comparison_report(
    path: Path,
    comparison: Comparison,
    *,
    spectra: Mapping[str, Sequence[Psd]],
    recipe: Recipe | None,
    details: ReportDetails,
) -> None:
    """Write the report as HTML or as PDF. `spectra` are those of each group's height maps."""
    content = list(_summary(comparison, details))
    if spectra:
        content.append(Plot(partial(overlaid_psds, spectra), "The PSDs of all groups"))
    if recipe:
        content += method_blocks(recipe)
    content += [Heading("All features"), _side_by_side(comparison, list(comparison.spreads))]
    write_document(path, content, details, "Comparison of surface texture")


def _summary(comparison: Comparison, details: ReportDetails) -> Iterator[Block]:
    yield Heading("Summary", "simulated" if comparison.simulated else "")
    groups = (f"{name} (n = {count})" for name, count in comparison.counts.items())
    yield Facts([("Groups", ", ".join(groups))])
    for note in comparison.notes:
        yield paragraph(note, "bad")
    if details.summary:
        yield _side_by_side(comparison, details.chosen_from(comparison.spreads))
    yield paragraph(LEGEND, "quiet")
    for title, (header, *rows) in largest_differences(comparison, _FEATURES_PER_PAIR).items():
        yield Heading(f"Largest differences: {title}")
        yield Table(header, [list(map(Text, row)) for row in rows])


def _side_by_side(comparison: Comparison, features: Sequence[str]) -> Table:
    rows = []
    for name in features:
        values = (mean_and_sd(comparison.spreads[name].get(group)) for group in comparison.counts)
        rows.append([Text(name), Text(unit_of(name), "quiet"), *map(Text, values)])
    return Table(["Feature", "Unit", *comparison.counts], rows)
