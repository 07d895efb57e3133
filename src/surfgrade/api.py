"""The work on files, as functions. The commands of the same names print what these return."""

from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path

from msgspec import structs

from surfgrade.analysis.batch import expanded, for_each
from surfgrade.analysis.errors import InputError, blaming
from surfgrade.analysis.feature_tables import is_feature_table, measurements_in
from surfgrade.analysis.formats import completed, read_surface
from surfgrade.analysis.grading.model import Model, Verdict, load_model
from surfgrade.analysis.measurement import Measurement, measure_surface
from surfgrade.analysis.recipes import BUILT_IN, Recipe, load_recipe
from surfgrade.analysis.surfaces import HeightMap, Mesh, Surface
from surfgrade.analysis.tables import read_table
from surfgrade.progress import tracked

Name = str | PathLike[str]


def read(file: Name, *, pitch_um: float | None = None, unit: str | None = None) -> Surface:
    """A height map or a mesh. `pitch_um` and `unit` fill in only what the file does not state."""
    return read_surface(Path(file), pitch_um, unit)


def info(
    file: Name, *, pitch_um: float | None = None, unit: str | None = None
) -> dict[str, object]:
    surface = read(file, pitch_um=pitch_um, unit=unit)
    facts: dict[str, object]
    if isinstance(surface, Mesh):
        facts = {"kind": "mesh", "triangles": len(surface.triangles), "unit_mm": surface.unit_mm}
    else:
        facts = {
            "kind": "heightmap",
            "shape": list(surface.heights_um.shape),
            "pitch_um": surface.pitch_um and list(surface.pitch_um),
            "valid_fraction": surface.valid_fraction,
        }
    return {"file": _shown(file), **facts, "simulated": surface.simulated}


def measure(
    source: Name | Surface,
    recipe: Name | Recipe | None = None,
    *,
    pitch_um: float | None = None,
    unit: str | None = None,
    threads: int | None = None,
) -> Measurement:
    """By default with the recipe `coating` for a height map, and `powder` for a mesh."""
    if isinstance(source, HeightMap | Mesh):
        return _measured(completed(source, pitch_um, unit), recipe, threads)
    chosen = recipe and _recipe(recipe)
    with blaming(source):
        measurement = _measured(read(source, pitch_um=pitch_um, unit=unit), chosen, threads)
    return structs.replace(measurement, file=_shown(source))


def measure_all(
    inputs: Iterable[Name],
    recipe: Name | Recipe | None = None,
    *,
    pitch_um: float | None = None,
    unit: str | None = None,
    progress: bool = False,
) -> Iterator[Measurement | InputError]:
    """Files and folders, on all cores. In place of a bad file's measurement comes its error."""
    chosen, paths = _recipe(recipe) if recipe else None, expanded(map(Path, inputs))
    results = for_each(
        lambda path, threads: measure(path, chosen, pitch_um=pitch_um, unit=unit, threads=threads),
        paths,
    )
    return tracked(results, len(paths), "Measuring", progress)


def train(
    data: Name,
    out: Name | None = None,
    *,
    method: str = "auto",
    recipe: Name | Recipe | None = None,
    label: str | None = None,
    group: str | None = None,
    pitch_um: float | None = None,
    unit: str | None = None,
    progress: bool = False,
) -> Model:
    """`data` is a folder with a subfolder per grade, or a table with a column of grades."""
    from surfgrade.analysis.grading.examples import examples_in_folder, examples_in_table
    from surfgrade.analysis.grading.training import train_model

    data, chosen = Path(data), _recipe(recipe) if recipe else None
    with blaming(data):
        if data.is_dir():
            examples = examples_in_folder(
                data,
                lambda files: measure_all(
                    files, chosen, pitch_um=pitch_um, unit=unit, progress=progress
                ),
            )
        else:
            examples = examples_in_table(data, label, group)
        model = train_model(examples, [chosen] if chosen else map(load_recipe, BUILT_IN), method)
    if out:
        model.save(out)
    return model


def grade(
    source: Name | Surface,
    model: Name | Model,
    *,
    pitch_um: float | None = None,
    unit: str | None = None,
    threads: int | None = None,
) -> Verdict:
    """One surface, measured by the model's own recipe. For a table, use `grade_all`."""
    model = _model(model)
    return model.judge(measure(source, model.recipe, pitch_um=pitch_um, unit=unit, threads=threads))


def grade_all(
    inputs: Iterable[Name],
    model: Name | Model,
    *,
    pitch_um: float | None = None,
    unit: str | None = None,
    progress: bool = False,
) -> Iterator[Verdict | InputError]:
    """Files, folders and tables, with a verdict per row. In a bad file's place comes its error."""
    loaded, paths = _model(model), expanded(map(Path, inputs))

    def judge(path: Path, threads: int) -> list[Verdict]:
        if not is_feature_table(path, loaded.envelope.features):
            return [grade(path, loaded, pitch_um=pitch_um, unit=unit, threads=threads)]
        table = read_table(path)
        places = {name: table.find(name) for name in loaded.envelope.features}
        if absent := [name for name in loaded.classifier.features if places[name] is None]:
            raise InputError(f"has no column {', '.join(absent)}, which the model needs")
        columns = {name: place for name, place in places.items() if place is not None}
        return [loaded.judge(row) for row in measurements_in(table, _shown(path), columns)]

    for result in tracked(for_each(judge, paths), len(paths), "Grading", progress):
        yield from [result] if isinstance(result, InputError) else result


def _measured(surface: Surface, recipe: Name | Recipe | None, threads: int | None) -> Measurement:
    default = "powder" if isinstance(surface, Mesh) else "coating"
    return measure_surface(surface, _recipe(recipe or default), threads)


def _recipe(recipe: Name | Recipe) -> Recipe:
    return recipe if isinstance(recipe, Recipe) else load_recipe(recipe)


def _model(model: Name | Model) -> Model:
    return model if isinstance(model, Model) else load_model(Path(model))


def _shown(file: Name) -> str:
    return str(file).encode(errors="replace").decode()
