"""The verdict on a lot."""

from pathlib import Path

from surfgrade.analysis.errors import InputError
from surfgrade.api.files import Name
from surfgrade.daemon.config.station import load_own_config
from surfgrade.daemon.products.lots import LotReport, lot_report


def lot(name: str, config: Name = "station.toml") -> LotReport:
    """Judge a lot by its samples, and compare it with good lots. The station need not run."""
    report = lot_report(Path(load_own_config(Path(config)).data), name)
    if report is None:
        raise InputError(f"{config}: no sample belongs to lot {name}")
    return report
