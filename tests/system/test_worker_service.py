"""`surfgrade worker` as systemd sees it. The test plays both systemd and the station."""

import errno
import hashlib
import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from operator import length_hint

import msgspec
import pytest
import zmq

from harness import COMMAND, free_ports
from surfgrade.analysis.errors import InputError, library_errors, naming_file
from surfgrade.analysis.photos.mat import standard_mat
from surfgrade.analysis.recipes import load_recipe
from surfgrade.analysis.sample_input import PhotoSet, SurfaceFile
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.jobs.worker import Worker
from surfgrade.protocols import jobs
from surfgrade.protocols.commands import Refused

PHOTO = jobs.StoredFile("000.jpg", 5, hashlib.sha256(b"photo").hexdigest())


def job_of(sample, files):
    recipe = msgspec.json.encode(load_recipe("powder"))
    return jobs.Job(
        lease="lease",
        files=files,
        input=msgspec.json.encode(sample),
        height_map_recipe=recipe,
        heap_recipe=recipe,
    )


HEAP = job_of(PhotoSet(mat=standard_mat()), [])


class Desk:
    """The station's socket for workers."""

    def __init__(self, stack):
        self.port = free_ports()
        self._socket = stack.enter_context(zmq.Context.instance().socket(zmq.ROUTER))
        self._socket.linger, self._socket.rcvtimeo = 0, 60_000
        self._socket.bind(f"tcp://127.0.0.1:{self.port + 2}")
        self._answered = set()

    def answer(self, kind, answer):
        """The next new request of that kind; others go unanswered. Returns it and its link."""
        while True:
            peer, request_id, body = self._socket.recv_multipart()
            request = msgspec.msgpack.decode(body, type=jobs.WorkerRequest)
            if isinstance(request, kind) and request_id not in self._answered:
                self._answered.add(request_id)
                self._socket.send_multipart([peer, request_id, msgspec.msgpack.encode(answer)])
                return request, peer


@pytest.fixture
def stack(nothing_is_left_running):
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def service(stack, tmp_path):
    """Starts a worker, and gives it with the station's desk and systemd's socket."""
    desk = Desk(stack)
    systemd = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    systemd.bind(str(tmp_path / "notify"))
    (tmp_path / "scratch").mkdir()

    def start(tables=""):
        (config := tmp_path / "worker.toml").write_text(f"port = {desk.port}\n{tables}")
        places = {"NOTIFY_SOCKET": str(tmp_path / "notify"), "TMPDIR": str(tmp_path / "scratch")}
        words = [COMMAND, "worker", "--config", config]
        worker = stack.enter_context(subprocess.Popen(words, env=os.environ | places))
        stack.callback(worker.kill)
        assert heard(systemd) == b"READY=1"
        return worker, desk, systemd

    return start


def heard(systemd, timeout_s=60):
    systemd.settimeout(timeout_s)
    return systemd.recv(100)


def drained(systemd):
    messages = []
    with suppress(BlockingIOError):
        while True:
            messages.append(heard(systemd, 0))
    return messages


def test_a_worker_is_healthy_without_a_station_and_on_sigterm_leaves_no_files(service, tmp_path):
    worker, desk, systemd = service()
    assert heard(systemd) == b"WATCHDOG=1"  # though nobody has answered it
    desk.answer(jobs.Claim, HEAP)
    desk.answer(jobs.Look, jobs.Photos([PHOTO], "growing"))
    desk.answer(jobs.Fetch, jobs.Chunk(b"photo"))
    desk.answer(jobs.Look, jobs.Photos([PHOTO], "growing"))
    assert [path.name for path in tmp_path.glob("scratch/*/files/*")] == ["000.jpg"]
    assert set(drained(systemd)) == {b"WATCHDOG=1"}
    worker.terminate()
    assert desk.answer(jobs.GivenBack, jobs.Ok())[0].lease == "lease"
    assert worker.wait(60) == 0
    assert drained(systemd)[-1] == b"STOPPING=1"
    assert not list((tmp_path / "scratch").iterdir())


def test_a_stuck_worker_is_healthy_only_while_the_job_is_its_own(service, tmp_path):
    _, desk, systemd = service()
    one = jobs.StoredFile("a.dat", 5, PHOTO.sha256)
    two = jobs.StoredFile("b.dat", 5, PHOTO.sha256)
    desk.answer(jobs.Claim, job_of(SurfaceFile(), [one, two]))
    desk.answer(jobs.Fetch, jobs.Chunk(b"pho"))
    (folder,) = tmp_path.glob("scratch/*/files")
    os.mkfifo(folder / "b.dat")  # opening it never returns, as on a disk that has hung
    desk.answer(jobs.Fetch, jobs.Chunk(b"to"))
    drained(systemd)
    _, first_link = desk.answer(jobs.Renew, jobs.Ok())
    assert heard(systemd) == b"WATCHDOG=1"
    assert desk.answer(jobs.Renew, Refused("the lease has ended"))[1] == first_link
    with pytest.raises(TimeoutError):
        heard(systemd, 1.5 * jobs.RENEW_S)


@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EDQUOT, errno.EISDIR])
def test_a_full_disk_is_never_held_against_the_sample(stack, number):
    def measure(*_):
        with naming_file("heap.x3p"), library_errors("X3P"):
            raise OSError(number, os.strerror(number))

    desk = Desk(stack)
    worker = Worker(Config(port=desk.port), measure=measure)
    stack.enter_context(ThreadPoolExecutor(1)).submit(worker.work_until, bool)
    desk.answer(jobs.Claim, HEAP)
    result, _ = desk.answer(jobs.Postponed | jobs.Failed, jobs.Ok())
    if number == errno.EISDIR:
        assert isinstance(result, jobs.Failed)
    else:
        assert (type(result), result.code) == (jobs.Postponed, "disk_full")


def test_the_engine_learns_how_many_photos_will_come(stack):
    desk = Desk(stack)

    def measure(sample, files, recipes, options):
        raise InputError(f"{length_hint(files)} are expected")

    worker = Worker(Config(port=desk.port), measure=measure)
    working = stack.enter_context(ThreadPoolExecutor(1)).submit(worker.work_until, bool)
    desk.answer(jobs.Claim, msgspec.structs.replace(HEAP, expected_files=33))
    assert desk.answer(jobs.Failed, jobs.Ok())[0].cause == "33 are expected"
    working.result()
