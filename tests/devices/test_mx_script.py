"""The shipped Mx script, against a stand-in for Mx's scripting package."""

import ast
import io
import runpy
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from harness import ROOT
from surfgrade.analysis.formats import read_surface, zygo_datx
from surfgrade.simulators.tiles import tile_field

SCRIPT = ROOT / "scripts" / "measure_in_mx.py"
START_MM = (-11.0, 4.0)


class ZygoError(Exception):
    pass


class StandIn:
    """Has the calls that Zygo's sample scripts use. As Mx does, it saves the last measurement."""

    def __init__(self):
        self.is_connected = False
        self.position_mm = START_MM
        self.fails_at = None
        self.measurements = 0
        self._data = None

    def connect(self):
        self.is_connected = True

    def terminate(self):
        self.is_connected = False

    def get_x_pos(self, unit):
        return self.position_mm[0] / unit

    def get_y_pos(self, unit):
        return self.position_mm[1] / unit

    def move_xy(self, x, y, unit):
        self.position_mm = (x * unit, y * unit)

    def measure(self, wait):
        self.measurements += 1
        if not self.is_connected or self.measurements == self.fails_at:
            raise ZygoError("no fringes")
        x_mm, y_mm = self.position_mm
        self._data = replace(tile_field(5, 1, 32), stage_um=(1e3 * y_mm, 1e3 * x_mm))

    def save_data(self, name):
        assert isinstance(name, str)
        assert Path(name).is_absolute()
        zygo_datx.write(Path(name), self._data)


@pytest.fixture
def mx(monkeypatch):
    stand_in = StandIn()
    for module in ("connectionmanager", "instrument", "motion", "mx"):
        monkeypatch.setitem(sys.modules, f"zygo.{module}", stand_in)
    units = SimpleNamespace(Units=SimpleNamespace(MilliMeters=1.0))
    monkeypatch.setitem(sys.modules, "zygo.units", units)
    monkeypatch.setattr(sys, "path", sys.path[:])
    monkeypatch.setattr(sys, "stdin", io.StringIO("/mnt/zygo/surfgrade-000007-ab12\r\n"))
    return stand_in


def run(inbox, options=""):
    runpy.run_path(str(SCRIPT))["main"](["--inbox", str(inbox), *options.split()])


def test_a_field_is_saved_under_the_name_that_the_station_gives(mx, tmp_path, monkeypatch):
    run(tmp_path)
    monkeypatch.setenv("SURFGRADE_EXPORT", "/mnt/zygo/second")
    run(tmp_path)
    names = {path.name for path in tmp_path.iterdir()}
    assert names == {"surfgrade-000007-ab12.datx", "second.datx"}
    assert not mx.is_connected


def test_a_grid_is_centred_on_the_stage_which_then_returns(mx, tmp_path):
    run(tmp_path, "--grid 2 3 --step-mm 4.84")
    files = sorted((tmp_path / "surfgrade-000007-ab12").iterdir())
    places_um = [read_surface(file).stage_um for file in files]
    expected = [(y, x) for y in (1580, 6420) for x in (-15840, -11000, -6160)]
    assert np.allclose(places_um, expected)
    assert mx.position_mm == START_MM


def test_after_a_failed_measurement_nothing_is_saved_or_moved(mx, tmp_path):
    mx.fails_at = 2
    with pytest.raises(ZygoError):
        run(tmp_path, "--grid 1 3 --step-mm 1")
    assert len(list(tmp_path.glob("*/*.datx"))) == 1
    assert mx.position_mm == START_MM  # the middle field
    assert (mx.measurements, mx.is_connected) == (2, False)


@pytest.mark.parametrize(
    "options", ["--grid 6 6", "--grid 0 6 --step-mm 1", "--grid 6 6 --step-mm 4840"]
)
def test_a_wrong_option_is_refused_before_the_stage_moves(mx, tmp_path, options):
    with pytest.raises(SystemExit, match="2"):
        run(tmp_path, options)
    assert (mx.position_mm, mx.measurements) == (START_MM, 0)


def test_the_script_has_no_syntax_that_mx_s_old_python_lacks():
    newer = (ast.JoinedStr, ast.AnnAssign, ast.NamedExpr, ast.Match)
    assert not any(isinstance(node, newer) for node in ast.walk(ast.parse(SCRIPT.read_text())))
