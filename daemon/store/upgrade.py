"""Completing the samples that release 0.2.0 stored without their settings.

That release measured with whatever its config said at the time. What the archive and the log show
is taken from there: the mat, the engine and a stitch's number of fields. The rest comes from the
config at the first start after the upgrade, and does not change again.
"""

import sqlite3
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import msgspec
import structlog
from msgspec import structs

from surfgrade.analysis.documents import load_json
from surfgrade.analysis.errors import InputError
from surfgrade.analysis.photos.mat import Mat
from surfgrade.analysis.sample_input import BUILT_IN_ENGINE, PhotoSet, SampleInput, StitchFields
from surfgrade.daemon.config.lines import LineConfig
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.store.database import Database
from surfgrade.daemon.store.sample_row import Sample

_PAGE = 500
_ENGINES = {"heap.x3p": BUILT_IN_ENGINE, "mesh.ply": "realitycapture"}  # by what each archived
_INCOMPLETE = """
    SELECT *, (
        SELECT json_array_length(body, '$.fields') FROM events
        WHERE acquisition = samples.acquisition AND type IN ('grade', 'failed')
        AND json_array_length(samples.files) > 1
    ) AS graded_fields
    FROM samples WHERE input_incomplete AND acquisition > ? ORDER BY acquisition LIMIT ?
"""
log = structlog.get_logger()


def complete_old_samples(database: Database, config: Config, tick: Callable[[], None]) -> None:
    """Store the settings of each sample that lacks them. It can be interrupted and run again."""
    old_inputs = OldInputs(config)
    last = 0
    while rows := database.run(_INCOMPLETE, last, _PAGE):
        last = rows[-1]["acquisition"]
        samples = [old_inputs.completed(row) for row in rows]
        with database.transaction():
            for sample in samples:
                if sample.is_input_complete:
                    database.run(
                        "UPDATE samples SET input = ?, product = ?, input_incomplete = 0 "
                        "WHERE acquisition = ?",
                        msgspec.json.encode(sample.input).decode(),
                        sample.product,
                        sample.acquisition,
                    )
        log.info("stored the settings of old samples", up_to_acquisition=last)
        tick()


class OldInputs:
    """Works out the settings of old samples, without storing them."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._archive = Path(config.data, "archive")
        self._configured: dict[tuple[bool, bool], SampleInput | None] = {}

    def completed(self, row: sqlite3.Row) -> Sample:
        """The row's sample. It stays incomplete if its files are on a volume that is absent."""
        sample = Sample.from_row(row)
        if sample.is_input_complete:
            return sample
        folder = self._archive / str(sample.folder)
        found = self._configured_input(sample) or sample.input
        if isinstance(found, PhotoSet):
            if sample.is_moved and not folder.is_dir():
                return sample
            found = _as_archived(found, folder)
        graded_fields = dict(row).get("graded_fields")
        if isinstance(found, StitchFields) and graded_fields:
            found = structs.replace(found, fields=graded_fields)
        return replace(sample, input=found, product=self._product(sample), is_input_complete=True)

    def _product(self, sample: Sample) -> str | None:
        """The line's default product was filled in only when a sample was graded."""
        line = self._config.lines.get(sample.line)
        is_new = sample.state != "done" and not sample.regrading
        if line and is_new and not sample.reference:
            return sample.product or line.product
        return sample.product

    def _configured_input(self, sample: Sample) -> SampleInput | None:
        key = (sample.is_photos, sample.is_stitch)
        if key not in self._configured:
            line = self._config.lines.get("powder" if sample.is_photos else "coating")
            self._configured[key] = _input_like(sample, line)
        return self._configured[key]


def _input_like(sample: Sample, line: LineConfig | None) -> SampleInput | None:
    if line is None:
        return None
    configured = line.sample_input(file_count=len(sample.files))
    if isinstance(configured, PhotoSet):  # Nobody stated a mass when these samples were taken.
        configured = structs.replace(configured, dose_g=None)
    return configured if type(configured) is type(sample.input) else None


def _as_archived(configured: PhotoSet, folder: Path) -> PhotoSet:
    if not folder.is_dir():
        return configured
    made_by = (name for file, name in _ENGINES.items() if (folder / "mesh" / file).exists())
    engine = next(made_by, configured.engine)
    mat: Mat | None
    try:
        mat = load_json(folder / "mat.json", Mat)
    except InputError:  # a set without one had no scale, unless the built-in engine measured it
        mat = configured.mat if engine == BUILT_IN_ENGINE else None
    return PhotoSet(mat=mat, engine=engine)
