"""The one pipeline: its stored inputs, an engine of any kind, and its classes of fault."""

import errno
import subprocess
import sys

import msgspec
import numpy as np
import pytest

import surfgrade as api
from specimens import rough
from surfgrade.analysis.errors import DiskFull, InputError, MissingResource, scratch_folder
from surfgrade.analysis.photos.mat import standard_mat
from surfgrade.analysis.pipeline import Options, Recipes, measure_sample
from surfgrade.analysis.recipes import load_recipe
from surfgrade.analysis.sample_input import PhotoSet, SampleInput, StitchFields, SurfaceFile
from surfgrade.daemon.config.station import RealityCaptureConfig
from surfgrade.daemon.jobs.realitycapture import RealityCaptureEngine
from surfgrade.simulators.heaps import Heap


@pytest.mark.parametrize(
    ("stored", "sample"),
    [
        (b'{"kind": "surface", "unit": "mm"}', SurfaceFile(unit="mm")),
        (b'{"kind": "stitch", "fields": 36, "pitch_um": 5}', StitchFields(fields=36, pitch_um=5)),
        (b'{"kind": "photos", "engine": "x", "dose_g": 80}', PhotoSet(engine="x", dose_g=80)),
    ],
)
def test_a_stored_input_is_read_by_its_kind(stored, sample):
    assert msgspec.json.decode(stored, type=SampleInput) == sample


def test_stored_inputs_are_read_without_a_numerical_library():
    code = "import sys, surfgrade.analysis.sample_input; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code]) == b"False\n"


def test_a_file_is_measured_with_the_settings_of_its_input(tmp_path):
    heights = rough(0, (64, 64))
    np.save(file := tmp_path / "bare.npy", heights)
    recipes = Recipes(height_map=load_recipe("raw"))
    result = measure_sample(SurfaceFile(pitch_um=2, unit="nm"), [file], recipes)
    assert not result.is_heap
    assert result.measurement.sampling_um == (2, 2)
    # The recipe removes a plane, which takes a little from Sq.
    assert result.measurement.features["P.Sq"] == pytest.approx(heights.std() / 1e3, rel=0.01)


def test_any_engine_s_surface_is_returned_as_a_file_that_gives_the_same_values(tmp_path):
    class Scanner:
        surface_name = "scan.ply"

        def reconstruct(self, photos, mat, threads):
            return Heap(9, 0, volume_ml=20).scanned(0.45)

    sample = PhotoSet(mat=standard_mat(), engine="scanner")
    result = measure_sample(sample, [], Recipes(), Options(engine=Scanner(), keep_surface=True))
    (file := tmp_path / result.made_surface.name).write_bytes(result.made_surface.content)
    assert result.is_heap
    assert result.measurement.features == api.measure(file).features


@pytest.mark.parametrize(
    ("command", "code", "should_wait"),
    [
        (None, "program_missing", True),
        (["/no/such/program"], "program_missing", True),
        (["sh", "-c", "echo Please sign in; exit 1"], "no_licence", True),
        (["sh", "-c", "exit 112"], "disk_full", True),
        (["true"], "reconstruction_failed", False),
    ],
)
def test_an_error_says_whether_the_sample_should_wait(command, code, should_wait):
    engine = command and RealityCaptureEngine(RealityCaptureConfig(command))
    with pytest.raises(InputError) as caught:
        measure_sample(PhotoSet(engine="realitycapture"), [], Recipes(), Options(engine=engine))
    assert (caught.value.code, isinstance(caught.value, MissingResource)) == (code, should_wait)


def test_a_full_disk_is_told_apart_even_when_it_is_reported_as_a_bad_file():
    with pytest.raises(DiskFull), scratch_folder():
        raise InputError("cannot be written") from OSError(errno.ENOSPC, "No space left")
