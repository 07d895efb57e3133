"""Compares groups of files with each other, or with a master."""

from collections.abc import Collection, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from surfgrade.analysis import outputs
from surfgrade.analysis.batch import all_or_error, for_each
from surfgrade.analysis.errors import InputError
from surfgrade.analysis.measurement import Measurement
from surfgrade.analysis.quality.comparison import Comparison, check_group_count, compare_groups
from surfgrade.analysis.quality.comparison_tables import write_differences
from surfgrade.analysis.quality.feature_names import features_of_any
from surfgrade.analysis.recipes import BUILT_IN, Recipe, load_recipe
from surfgrade.analysis.report.details import ReportDetails
from surfgrade.analysis.tables.columns import choose_columns
from surfgrade.analysis.tables.features import is_feature_table, measurements_in, provenance_columns
from surfgrade.analysis.tables.samples import read_sample_table, sample_column, sample_rows
from surfgrade.api.files import Name, Names, files_of, shown
from surfgrade.api.measurer import Figures, Given, Measurer
from surfgrade.api.measuring import loaded
from surfgrade.lazy import lazy_module
from surfgrade.progress import tracked

if TYPE_CHECKING:
    from surfgrade.analysis.report import comparison_report
else:
    comparison_report = lazy_module("surfgrade.analysis.report.comparison_report")

_MASTER = "master"


def compare(
    groups: Sequence[Name] | Mapping[str, Names],
    recipe: Name | Recipe | None = None,
    *,
    master: Names | None = None,
    table: Name | None = None,
    report: Name | None = None,
    details: ReportDetails | None = None,
    pitch_um: float | None = None,
    unit: str | None = None,
    progress: bool = False,
) -> Comparison:
    """Compare each group with `master`, or else with each other group.

    A group is a folder, a file or a table of features. A mapping gives groups their own names, and
    may list several inputs for each. A bad file stops the comparison, because it would bias it.
    """
    outputs.TABLE.check(table)
    outputs.CUSTOMER_REPORT.check(report)
    chosen = loaded(recipe)
    known = features_of_any(chosen)
    written = {Path(name).resolve() for name in (table, report) if name}
    files = _files_by_group(_named(groups), master, written)
    paths = [path for members in files.values() for path in members]
    figures = Figures.of(paths, pictures=False, spectra=bool(report))
    measurer = Measurer(chosen, None, Given(pitch_um, unit), figures=figures)

    def samples_in(path: Path, threads: int) -> list[Measurement]:
        if is_feature_table(path, known):
            return _rows_of(path)
        return measurer.measure(path, threads)

    found = all_or_error(tracked(for_each(samples_in, paths), len(paths), "Measuring", progress))
    by_path = dict(zip(paths, found, strict=True))
    samples = {
        name: [sample for path in members for sample in by_path[path]]
        for name, members in files.items()
    }
    comparison = compare_groups(samples, None if master is None else _MASTER)
    if table:
        write_differences(Path(table), comparison)
    if report:
        spectra = {
            name: [figures.spectra[each.file] for each in members if each.file in figures.spectra]
            for name, members in samples.items()
        }
        comparison_report.write_comparison_report(
            Path(report),
            comparison,
            spectra={name: members for name, members in spectra.items() if members},
            recipe=_recipe_used(chosen, [sample for each in found for sample in each]),
            details=details or ReportDetails(),
        )
    return comparison


def _named(groups: Sequence[Name] | Mapping[str, Names]) -> dict[str, Names]:
    """Groups take the last part of their paths as names, unless two of those are the same."""
    if isinstance(groups, Mapping):
        return dict(groups)
    paths = [Path(groups)] if isinstance(groups, str | PathLike) else list(map(Path, groups))
    names = [shown(path.resolve().name) for path in paths]
    if len(set(names)) < len(names):
        names = list(map(shown, paths))
    if len(set(names)) < len(names):
        raise InputError("a group is named twice: give each folder, file or table once")
    return dict(zip(names, paths, strict=True))


def _files_by_group(
    groups: Mapping[str, Names], master: Names | None, written: Collection[Path]
) -> dict[str, list[Path]]:
    """The master may lie in a group's folder, and then does not count for that group."""
    files = {}
    skipped = set(written)
    if master is not None:
        if _MASTER in groups:
            raise InputError(f"a group is called {_MASTER}, as the master is: rename it")
        files[_MASTER] = [path for path in files_of(master) if path.resolve() not in skipped]
        skipped |= {path.resolve() for path in files[_MASTER]}
    for name, inputs in groups.items():
        files[name] = [path for path in files_of(inputs) if path.resolve() not in skipped]
    check_group_count(len(files))
    return files


def _rows_of(path: Path) -> list[Measurement]:
    table = read_sample_table(path)
    specimen = sample_column(table)
    table = sample_rows(table, specimen, None)
    columns = choose_columns(table, [specimen, *provenance_columns(table)])
    return measurements_in(table, columns.features)


def _recipe_used(chosen: Recipe | None, samples: Sequence[Measurement]) -> Recipe | None:
    """The recipe of the samples, if it is known. The rows of a table may have any."""
    used = {sample.recipe_digest for sample in samples}
    recipes = [chosen] if chosen else map(load_recipe, BUILT_IN)
    if len(used) != 1:
        return None
    (digest,) = used
    return next(filter(None, (recipe.version_with_digest(digest) for recipe in recipes)), None)
