"""Which of a sample's files are drawn, and by which recipe."""

from pathlib import Path

import msgspec

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.photos.photo_sets import one_per_view
from surfgrade.analysis.recipes import BUILT_IN, Recipe, load_recipe
from surfgrade.analysis.sample_input import SurfaceFile
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.store.archive import LISTING
from surfgrade.daemon.web.detail import Detail, folder_of, model_of
from surfgrade.daemon.web.gallery import Commission, Kind
from surfgrade.protocols.events import FailedEvent


def drawable(detail: Detail) -> dict[Kind, list[str]]:
    event = detail.current
    names = [file.name for file in detail.files if Path(file.name).name != LISTING]
    kinds: dict[Kind, list[str]]
    if event.line == "powder" and event.source.name == "photos":
        kinds = {
            "surface": [name for name in names if name.startswith("mesh/")][:1],
            "photos": [str(path) for path in one_per_view(map(Path, names))],
        }
    elif isinstance(event, FailedEvent):
        kinds = {}
    else:
        fields = {field.file for field in event.fields}
        kinds = {"surface": [name for name in names if name not in fields][:1] or names}
    return {kind: files for kind, files in kinds.items() if files}


def commission(config: Config, detail: Detail, kind: Kind) -> Commission | None:
    folder = folder_of(Path(config.data), detail.current)
    if not folder or not (names := drawable(detail).get(kind)):
        return None
    files, is_heap = tuple(str(folder / name) for name in names), detail.result.line == "powder"
    recipe = msgspec.json.encode(_recipe(config, detail) if kind == "surface" else None)
    given = config.lines["coating"].sample_input()
    assert isinstance(given, SurfaceFile)
    return Commission(kind, files, is_heap, recipe, given.pitch_um, given.unit)


def _recipe(config: Config, detail: Detail) -> Recipe:
    """The one that measured it, which its event knows only by name."""
    event, line = detail.current, detail.result.line
    if isinstance(event, FailedEvent):
        return load_recipe(line)
    model = model_of(config, event.model)
    if model and model.recipe and model.recipe.name == event.recipe:
        return model.recipe
    own = load_recipe(config.lines[line].recipe)
    if own.name == event.recipe:
        return own
    if event.recipe not in BUILT_IN:
        raise InputError(f"recipe {event.recipe}, which measured it, is no longer at this station")
    return load_recipe(event.recipe)
