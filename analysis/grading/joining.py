"""Readings from a second table, added to measurements by the name of their sample."""

from pathlib import Path, PureWindowsPath
from statistics import fmean

from msgspec import structs

from surfgrade.analysis.errors import InputError, blaming
from surfgrade.analysis.measurement import Measurement
from surfgrade.analysis.tables.features import feature_columns, measurements_in, sample_names
from surfgrade.analysis.tables.gloss import names_gloss, read_readings


class GlossReadings:
    def __init__(self, path: Path) -> None:
        self._path = path
        with blaming(path):
            table = read_readings(path)
            if not names_gloss(table.header) or (samples := sample_names(table)) is None:
                raise InputError(
                    "needs a column sample or batch, and three of Gloss20, Gloss60, Gloss85, Haze, "
                    f"LogHaze, DOI, RIQ and Rspec; it has {', '.join(table.header[:20])}"
                )
            columns = feature_columns(table, ())
            self.features = [name for name in columns if name.startswith("gloss.")]
            rows = measurements_in(table, str(path), columns)
        self._readings: dict[str, list[Measurement]] = {}
        for sample, row in zip(samples, rows, strict=True):
            self._readings.setdefault(sample.casefold(), []).append(row)

    def added_to(self, measurement: Measurement, sample: str = "") -> Measurement:
        """The mean of its readings. Without a `sample`, its file's name or folder names it."""
        file = PureWindowsPath(measurement.file)  # which takes either kind of slash
        names = [sample] if sample else [file.name, file.stem, file.parent.name]
        rows = next(filter(None, (self._readings.get(name.casefold()) for name in names)), [])
        if not rows:
            reason = f"{self._path.name} has no reading of sample {sample or file.stem}"
            return structs.replace(measurement, reason=measurement.reason or reason)
        features = dict(measurement.features)
        for name in self.features:
            known = [value for row in rows if (value := row.features[name]) is not None]
            features[name] = fmean(known) if known else None
        simulated = measurement.simulated or any(row.simulated for row in rows)
        return structs.replace(measurement, features=features, simulated=simulated)
