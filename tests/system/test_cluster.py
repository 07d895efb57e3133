"""Batches on a real Dask cluster on loopback, whose workers run in another folder."""

import os
import re
import shlex
import subprocess
import sys
import threading
from pathlib import Path

import dask
import distributed
import pytest

import surfgrade as api
from harness import ROOT, free_ports, surfgrade, until
from photography import photograph
from specimens import rough, zygo_dat
from surfgrade.analysis.batch import for_each
from surfgrade.analysis.documents import save_json
from surfgrade.analysis.photos.mat import Marker, Mat, standard_mat
from surfgrade.analysis.pipeline import Options, Recipes
from surfgrade.analysis.sample_input import SurfaceFile
from surfgrade.api import cluster as clustering
from surfgrade.api.measurer import Figures
from surfgrade.cli import build_app
from surfgrade.simulators.tiles import tile_field

LOOPBACK = "127.0.0.1"


# Dask serves HTTP even without a dashboard, so that gets a free port on loopback.
ON_LOOPBACK = {
    "host": LOOPBACK,
    "threads_per_worker": 1,
    "scheduler_kwargs": {"dashboard_address": f"{LOOPBACK}:0", "dashboard": False},
    "dashboard_address": None,
}
SERVING = f"""
import sys, distributed
with distributed.LocalCluster(n_workers=2, local_directory="scratch", **{ON_LOOPBACK}) as cluster:
    print(cluster.scheduler_address, flush=True)
    sys.stdin.read()
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Its workers run in a folder that holds another file under the name of an input."""
    elsewhere = tmp_path_factory.mktemp("workers")
    (elsewhere / "tiles" / "2").mkdir(parents=True)
    (elsewhere / "tiles" / "2" / "0.dat").write_bytes(zygo_dat(rough(77, sq_um=50)))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", SERVING], cwd=elsewhere, **pipes) as host:
        with distributed.Client(host.stdout.readline().strip(), set_as_default=False) as client:
            yield client
        host.communicate()


@pytest.fixture
def address(cluster):
    cluster.wait_for_workers(2)
    return cluster.scheduler.address


@pytest.fixture
def tiles(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for grade in (2, 8):
        (folder := tmp_path / "tiles" / str(grade)).mkdir(parents=True)
        for n in range(4):
            (folder / f"{n}.dat").write_bytes(zygo_dat(tile_field(grade, n, 128).heights_um))
    return "tiles"


def measure_on(executor, path):
    return executor.measure_sample(SurfaceFile(), [path], Recipes(), Options())


def plain(results):
    return [(type(r), r.code, str(r)) if isinstance(r, api.InputError) else r for r in results]


def test_results_errors_and_order_are_those_of_the_local_pool(
    address, tiles, tmp_path, monkeypatch
):
    monkeypatch.setattr(clustering, "_CHUNK_BYTES", 30_000)
    (tmp_path / "tiles/2/1.dat").write_bytes(zygo_dat(rough(0))[:999])
    (tmp_path / "tiles/2/notes.doc").write_bytes(b"no surface at all")
    (tmp_path / "photos").mkdir()
    for n in range(12):
        (tmp_path / "photos" / f"{n}.jpg").write_bytes(b"no picture")
    inputs, found = [tiles, "absent.dat", "photos"], {}
    for scheduler in (None, address):
        figures = Figures(frozenset([Path(tiles, "2", "0.dat")]), with_spectra=True)
        results = plain(api.measure_all(inputs, scheduler=scheduler, figures=figures))
        spectra = {file: psd.density_um4.tolist() for file, psd in figures.spectra.items()}
        found[scheduler] = results, spectra, figures.pictures["tiles/2/0.dat"].drawings.bands
    assert found[address] == found[None]
    codes = [result[1] for result in found[address][0] if isinstance(result, tuple)]
    assert codes == ["unfinished_file", "unknown_format", "bad_input", "unreadable"]
    assert len(found[address][1]) == 7


def test_a_photo_set_travels_with_its_mat(address, tmp_path):
    photos = photograph(tmp_path / "heap", angles=range(0, 360, 30), width_px=540)
    (measured,) = api.measure_all(photos, scheduler=address)
    assert measured == api.measure(photos)
    others = [Marker(each.id + 100, each.corners_mm) for each in standard_mat().markers]
    save_json(photos / "mat.json", Mat(standard_mat().dictionary, others))
    (refusal,) = api.measure_all(photos, scheduler=address)
    assert (refusal.file, refusal.code) == (str(photos), "markers_covered")


def test_the_manual_s_commands_train_grade_and_regrade(address, tiles, new_station, tmp_path):
    station = new_station(coating={"model": str(tmp_path / "coating.json")}).start()
    for n, grade in enumerate("2828"):
        (station.inbox / f"{n}.dat").write_bytes((tmp_path / tiles / grade / "0.dat").read_bytes())
    first = {event["acquisition"]: event for event in station.events(4)}
    station.stop()
    station.configure(workers=0)  # so that only the cluster can have measured
    station.start()
    page = (ROOT / "docs" / "how-to/scaling.md").read_text()
    lines = re.search(r"## A Dask cluster.*?```sh\n(.*?)```", page, re.S)[1].splitlines()
    for line in lines:
        line = line.replace("tcp://127.0.0.1:8786", address)
        line = line.replace("station.toml", shlex.quote(str(station.config)))
        assert not build_app()(shlex.split(line)[1:], standalone_mode=False)
    assert station.client.status().pending == 0
    again = list(station.client.events(4, follow=False))
    assert len(again) == 4
    for event in again:
        assert event.features == first[event.acquisition]["features"]
        assert event.grade == "2828"[int(event.source.name[0])]
    here = api.train(tiles, cache=False)
    assert {event.model for event in again} == {here.digest}
    assert plain(api.grade_all(tiles, here, scheduler=address)) == plain(api.grade_all(tiles, here))


def test_a_worker_that_dies_costs_only_an_input_that_kills_each_one(address, tmp_path):
    def work(sample, files, recipes, options):
        text = files[0].read_text()
        with (tmp_path / f"{text}.tries").open("a") as tries:
            tries.write(".")
        if text == "always" or (text == "once" and tries_of(text) == 1):
            os._exit(1)
        return text

    def tries_of(text):
        return (tmp_path / f"{text}.tries").stat().st_size

    paths = [tmp_path / name for name in ("a", "always", "once", "b")]
    for path in paths:
        path.write_text(path.name)
    executor = clustering.Cluster(address, work)
    a, always, once, b = for_each(lambda path, _: measure_on(executor, path), paths, executor)
    assert (a, once, b) == ("a", "once", "b")
    assert (always.code, always.file) == ("worker_lost", str(paths[1]))
    assert [tries_of(path.name) for path in paths] == [1, 3, 2, 1]


@pytest.mark.parametrize(
    ("stand_in", "told"), [("surfgrade 9.9", "has surfgrade 9.9"), (None, "has no surfgrade")]
)
@pytest.mark.parametrize("joins_later", [False, True])
def test_a_worker_of_another_release_is_named(cluster, address, tiles, stand_in, told, joins_later):
    name = "surfgrade.analysis.fingerprint"

    def swap():
        import types

        sys.modules[name] = stand_in and types.SimpleNamespace(fingerprint=lambda: stand_in)

    path = ROOT / "README.md"
    try:
        if not joins_later:
            cluster.run(swap, workers=list(cluster.nthreads())[1:])
        with pytest.raises(api.InputError, match=told) as refusal, clustering.Cluster(address) as c:
            cluster.run(swap)
            assert joins_later
            measure_on(c, path)
    finally:
        cluster.run(lambda: sys.modules.pop(name) and None)
    assert refusal.value.code == "cluster_error"


def refusal(executor, meanwhile=lambda: None):
    with pytest.raises(api.InputError) as error, executor:
        meanwhile()
        measure_on(executor, ROOT / "README.md")
    assert error.value.code == "cluster_error"
    return str(error.value)


def test_an_absent_scheduler_ends_the_batch_and_leaves_no_thread():
    """A client with a thread would end it when it is collected, which blocks a starting client."""
    threads = set(threading.enumerate())
    with dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        absent = clustering.Cluster(f"tcp://{LOOPBACK}:{free_ports()}")
        assert "no Dask scheduler answers" in refusal(absent)
    for address in ("no address", "smoke://signals:1"):
        assert "no Dask scheduler answers" in refusal(clustering.Cluster(address))
    assert "address is empty" in refusal(clustering.Cluster(""))
    assert set(threading.enumerate()) <= threads


def test_a_scheduler_that_is_idle_or_lost_ends_the_batch():
    class Impatient(clustering.Cluster):
        """Waits a short time for workers, but as long as usual for the connection."""

        def _connect(self):
            client = super()._connect()
            self._timeout_s = 0.5
            return client

    with distributed.LocalCluster(
        n_workers=0, processes=False, protocol="tcp", **ON_LOOPBACK
    ) as small:
        assert "no worker for 0.5 s" in refusal(Impatient(small.scheduler_address))
        small.scale(1)
        until(lambda: small.scheduler.running)
        lost = clustering.Cluster(small.scheduler_address)
        assert "lost the Dask scheduler" in refusal(lost, small.close)


def test_without_the_extra_the_command_says_what_to_install(tiles, tmp_path):
    (tmp_path / "distributed.py").write_text("raise ImportError('absent')")
    options = {"env": os.environ | {"PYTHONPATH": str(tmp_path)}, "status": 1}
    done = surfgrade("measure", tiles, "--scheduler", f"tcp://{LOOPBACK}:{free_ports()}", **options)
    assert "pip install 'surfgrade[dask]'" in done.stderr
