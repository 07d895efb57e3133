"""Proposes limits from good samples: files, the rows of a table, or a station's samples."""

from collections.abc import Sequence
from pathlib import Path

from surfgrade.analysis import outputs
from surfgrade.analysis.errors import InputError, naming_file
from surfgrade.analysis.quality import summaries
from surfgrade.analysis.quality.criteria import why_unsound
from surfgrade.analysis.quality.feature_names import features_of_any
from surfgrade.analysis.quality.limits import check_names
from surfgrade.analysis.quality.proposal import CANDIDATES, Ends, Proposal, Sample, propose_limits
from surfgrade.analysis.quality.spec_file import save_spec
from surfgrade.analysis.recipes import Recipe
from surfgrade.analysis.tables.features import is_feature_table
from surfgrade.api.files import Name, Names, files_of
from surfgrade.api.measurer import Given
from surfgrade.api.measuring import loaded, measure_all
from surfgrade.api.study_sources import SampleSelection, is_station, open_study

_SPEC = outputs.OutputKind("a spec", (".toml",))


def propose(
    good: Names,
    out: Name | None = None,
    *,
    features: Sequence[str] = (),
    false_reject_rate: float = 0.01,
    ends: Ends = "both",
    recipe: Name | Recipe | None = None,
    pitch_um: float | None = None,
    unit: str | None = None,
    mat: Name | None = None,
    only: SampleSelection | None = None,
    progress: bool = False,
) -> Proposal:
    """Propose limits from ten or more good samples, and write them to the new spec file `out`.

    `good` names surfaces and folders of photos, or one table, or one station.toml.
    """
    _SPEC.check(out)
    if out and Path(out).exists():
        raise InputError(
            f"{out}: exists already, and limits are never overwritten: name a new file"
        )
    paths = files_of(good)
    chosen = loaded(recipe)
    headings = [*features, *features_of_any(chosen)]
    if len(paths) == 1 and (is_station(paths[0]) or is_feature_table(paths[0], headings)):
        with naming_file(paths[0]):
            samples, notes = _in_table(paths[0], features, only)
    elif only and only.describe():
        raise InputError(f"files cannot be chosen by {only.describe()}: name the good ones")
    else:
        check_names(features, features_of_any(chosen), "the recipe")
        given = Given(pitch_um=pitch_um, unit=unit, mat=mat)
        samples, notes = _measured(paths, chosen, given, progress)
    proposal = propose_limits(samples, features, false_reject_rate=false_reject_rate, ends=ends)
    proposal.notes.extend(notes)
    if out:
        comments = [summaries.of_proposal(proposal).conclusion, *proposal.notes]
        save_spec(Path(out), proposal.spec, comments)
    return proposal


def _in_table(
    path: Path, features: Sequence[str], only: SampleSelection | None
) -> tuple[list[Sample], list[str]]:
    table = open_study(path, only, features or CANDIDATES)
    table.leave_out_failing()
    table.check_comparable("line", "product")
    labels = table.labels()
    if table.has("field_row") or len(set(labels)) < len(labels):
        table.notes.append(
            "Several rows are of one sample. Such rows are more alike than separate samples are, "
            "so these limits may reject more than is stated."
        )
    names = features or [name for name in CANDIDATES if table.has(name)]
    if not names:
        raise InputError("has none of the usual features: name its columns with --features")
    rows = zip(*map(table.numbers, names), strict=True)
    return [dict(zip(names, row, strict=True)) for row in rows], table.notes


def _measured(
    paths: Sequence[Path], recipe: Recipe | None, given: Given, progress: bool
) -> tuple[list[Sample], list[str]]:
    """One bad file stops the proposal, since the user chose each as a good sample."""
    measurements = []
    for result in measure_all(
        paths, recipe, pitch_um=given.pitch_um, unit=given.unit, mat=given.mat, progress=progress
    ):
        if isinstance(result, InputError):
            raise result
        unsound = why_unsound(result)
        if unsound:
            raise InputError(f"{result.file}: cannot serve as a good sample: {unsound}")
        measurements.append(result)
    recipes = sorted({each.recipe for each in measurements})
    if len(recipes) > 1:
        raise InputError(f"the samples are of different kinds, for recipes {', '.join(recipes)}")
    notes = [f"The limits are valid for recipe {name}." for name in recipes]
    if any(each.simulated for each in measurements):
        notes.append("These samples are simulated.")
    return [each.features for each in measurements], notes
