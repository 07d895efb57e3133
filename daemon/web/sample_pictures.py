"""Which of a sample's files are drawn, and with which recipe."""

from pathlib import Path

import msgspec

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.photos.photo_sets import one_per_view
from surfgrade.analysis.recipes import BUILT_IN, Recipe, load_recipe
from surfgrade.analysis.sample_input import PhotoSet, StitchFields, SurfaceFile
from surfgrade.daemon.store.archive import LISTING
from surfgrade.daemon.store.records import SampleRecord
from surfgrade.daemon.web.dashboard import Dashboard
from surfgrade.daemon.web.detail import Detail, detail_of
from surfgrade.daemon.web.pictures import Kind, PictureRequest, Pictures
from surfgrade.protocols.events import FailedEvent


def pictures_of(
    dashboard: Dashboard,
    record: SampleRecord,
    kind: Kind,
    spans_um: tuple[tuple[str, float], ...] = (),
) -> Pictures:
    """A sample's pictures of one kind. The first call starts the drawing."""
    detail = detail_of(record)
    files_by_kind = files_to_draw(record, detail)
    if kind == "faults":
        names = photo_at_fault(record, files_by_kind.get("photos", []))
    else:
        names = files_by_kind.get("surface" if kind == "solid" else kind, [])
    if not record.folder or not names:
        problem = detail.files_missing or f"this sample has no {kind}"
        return Pictures(is_ready=True, problems=[problem])
    files = tuple(str(record.folder / name) for name in names)
    if kind == "photos":
        return dashboard.pictures.get(PictureRequest(kind=kind, files=files))
    if kind == "faults" and isinstance(record.input, PhotoSet):
        mat = msgspec.json.encode(record.input.mat)
        return dashboard.pictures.get(PictureRequest(kind=kind, files=files, mat=mat))
    try:
        recipe = _recipe_of(dashboard, record)
    except InputError as error:
        return Pictures(is_ready=True, problems=[error.cause])
    settings = record.input
    request = PictureRequest(
        kind=kind,
        files=files,
        is_heap=is_heap(record),
        recipe=msgspec.json.encode(recipe),
        pitch_um=settings.pitch_um if isinstance(settings, SurfaceFile | StitchFields) else None,
        unit=settings.unit if isinstance(settings, SurfaceFile) else None,
        spans_um=spans_um,
    )
    return dashboard.pictures.get(request)


def files_to_draw(record: SampleRecord, detail: Detail) -> dict[Kind, list[str]]:
    """For each kind of picture that the sample has, the names of the files that it shows."""
    event = record.current
    names = [file.name for file in detail.files if Path(file.name).name != LISTING]
    kinds: dict[Kind, list[str]] = {}
    if isinstance(record.input, PhotoSet):
        kinds["surface"] = [name for name in names if name.startswith("mesh/")][:1]
        kinds["photos"] = [str(path) for path in one_per_view(map(Path, names))]
    elif not isinstance(event, FailedEvent):
        # Of a stitch, the instrument's own stitched map is drawn if there is one.
        fields = {field.file for field in event.fields}
        kinds["surface"] = [name for name in names if name not in fields][:1] or names
    return {kind: files for kind, files in kinds.items() if files}


def photo_at_fault(record: SampleRecord, photos: list[str]) -> list[str]:
    """The one photo that a refusal names, or else the first. Empty if all photos were used."""
    event = record.current
    if isinstance(event, FailedEvent):
        named = [name for name in photos if f"such as {name}" in event.reason]
        return (named or photos)[:1]
    return [name for name in photos if name in event.dropped_photos][:1]


def is_heap(record: SampleRecord) -> bool:
    """Whether the sample's surface is shown as a shaded relief, and not as bands."""
    if isinstance(record.input, PhotoSet):
        return True
    features = {} if isinstance(record.current, FailedEvent) else record.current.features
    return any(name.startswith(("heap.", "normals.")) for name in features)


def _recipe_of(dashboard: Dashboard, record: SampleRecord) -> Recipe:
    """The recipe that measured the sample. Its event gives the name, and not the settings."""
    event = record.current
    if isinstance(event, FailedEvent):  # only a heap is drawn although it failed
        return load_recipe("powder")
    model = dashboard.models.load(event.model)
    if model and model.recipe and model.recipe.name == event.recipe:
        return model.recipe
    if line := dashboard.config.lines.get(event.line):
        configured = load_recipe(line.recipe)
        if configured.name == event.recipe:
            return configured
    if event.recipe not in BUILT_IN:
        raise InputError(f"recipe {event.recipe}, which measured it, is no longer at this station")
    return load_recipe(event.recipe)
