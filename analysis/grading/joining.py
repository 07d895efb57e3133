"""Readings from a gloss meter's table, added to measurements by the name of their sample."""

import logging
from collections import defaultdict
from pathlib import Path, PureWindowsPath
from statistics import fmean

from msgspec import structs

from surfgrade.analysis.errors import InputError, naming_file
from surfgrade.analysis.measurement import Measurement
from surfgrade.analysis.tables.columns import choose_columns
from surfgrade.analysis.tables.features import measurements_in
from surfgrade.analysis.tables.headings import names_gloss
from surfgrade.analysis.tables.samples import (
    GRADE_COLUMNS,
    read_sample_table,
    sample_column,
    sample_rows,
)

_log = logging.getLogger(__name__)


class GlossReadings:
    """A gloss meter's table, by sample. `features` lists the quantities that it holds."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with naming_file(path):
            table = read_sample_table(path)
            named_by = sample_column(table)
            if named_by is None or not names_gloss(table.header):
                raise InputError(
                    "needs a column sample or batch, and three of Gloss20, Gloss60, Gloss85, Haze, "
                    f"LogHaze, DOI, RIQ and Rspec; it has {', '.join(table.header[:20])}"
                )
            graded_by = table.find(*GRADE_COLUMNS)
            table = sample_rows(table, named_by, graded_by)
            table = table.without(lambda row: not row.cells[named_by], "no sample is named")
            choice = choose_columns(table, [named_by, graded_by])
            columns = {n: c for n, c in choice.features.items() if n.startswith("gloss.")}
            readings = measurements_in(table, columns)
        unused = [name for name in (*choice.features, *choice.left_out) if name not in columns]
        if unused:
            _log.warning("%s: left out what is no gloss quantity: %s", path, ", ".join(unused))
        self.features = list(columns)
        self._readings: dict[str, list[Measurement]] = defaultdict(list)
        for sample, reading in zip(table.names(named_by), readings, strict=True):
            self._readings[sample.casefold()].append(reading)

    def added_to(self, measurement: Measurement, sample: str = "") -> Measurement:
        """Add the mean of a sample's readings. Without a `sample`, its file or folder names it."""
        file = PureWindowsPath(measurement.file)  # which takes either kind of slash
        names = [sample] if sample else [file.name, file.stem, file.parent.name]
        known = [name.casefold() for name in names if name.casefold() in self._readings]
        if not known:
            reason = f"{self._path.name} has no reading of sample {sample or file.stem}"
            return structs.replace(measurement, reason=measurement.reason or reason)
        readings = self._readings[known[0]]
        features = dict(measurement.features)
        for name in self.features:
            values = [reading.features[name] for reading in readings]
            defined = [value for value in values if value is not None]
            features[name] = fmean(defined) if defined else None
        simulated = measurement.simulated or any(reading.simulated for reading in readings)
        return structs.replace(measurement, features=features, simulated=simulated)
