"""Retention and the disk's forecast, with a clock that the test sets and a disk of a given size."""

import shutil
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import until
from stored import DAY_S, StoredStation
from surfgrade.daemon.config.station import StorageConfig
from surfgrade.daemon.maintenance.service import StorageMaintenance
from surfgrade.daemon.process.alarms import Alarms

YEAR_S = 365 * DAY_S


class Station(StoredStation):
    def start(self, **storage):
        """Starts it, or starts it again."""
        config = self.config()
        config.storage = StorageConfig(**{"reserve_gb": 1e-9} | storage)
        self.alarms = Alarms()
        self.maintenance = StorageMaintenance(
            config, self.database, self.archive, self.alarms, self.clock
        )
        self.maintenance.poll()

    def run_for(self, duration_s):
        self.clock.advance(duration_s)
        self.maintenance.poll()

    def alarm(self, source="retention"):
        return next((alarm for alarm in self.alarms.active() if alarm.source == source), None)


@pytest.fixture
def station(tmp_path):
    made = Station(tmp_path / "station")
    yield made
    made.close()


@pytest.fixture
def disk(station, monkeypatch):
    """A volume that holds nothing but the samples' files."""
    volume = SimpleNamespace(size=10**9)

    def usage(_):
        here = [path for path in station.archive.root.glob("*/*/*/*") if not path.is_symlink()]
        return SimpleNamespace(free=volume.size - sum((p / "a.dat").stat().st_size for p in here))

    monkeypatch.setattr(shutil, "disk_usage", usage)
    return volume


def test_by_default_nothing_goes(station):
    station.add(days_ago=9000)
    station.start()
    station.run_for(10 * YEAR_S)
    assert station.raw_states() == ["here"]


def test_old_samples_go_whether_graded_or_failed_unless_they_are_labelled_or_waiting(station):
    folders = [station.add(days_ago=91, kind=kind) for kind in ("grade", "failed", *["grade"] * 2)]
    folders += [station.add(days_ago=89), station.add()]
    station.database.run("INSERT INTO labels VALUES (3, '', 'rough', NULL)")
    station.database.run("UPDATE samples SET state = 'queued' WHERE acquisition = 4")
    station.start(keep_days=90)
    assert [folder.exists() for folder in folders] == [False, False, True, True, True, True]
    station.run_for(2 * DAY_S)
    assert station.raw_states() == ["removed", "removed", "here", "here", "removed", "here"]


@pytest.mark.parametrize("jump_s", [YEAR_S, -27 * YEAR_S])
@pytest.mark.parametrize("is_restarted", [False, True])
@pytest.mark.parametrize("jumps_back", [False, True])
def test_a_jump_of_the_clock_changes_no_sample_s_age(station, jump_s, is_restarted, jumps_back):
    def jump(by_s):
        station.clock.date_s += by_s
        station.start(keep_days=90) if is_restarted else station.run_for(1)

    station.start(keep_days=90)
    station.add()
    station.run_for(30 * DAY_S)
    jump(jump_s)
    station.add()
    station.run_for(1000)
    jump(-jump_s if jumps_back else 0)
    for days, expected in [(59, "hh"), (2, "rh"), (28, "rh"), (2, "rr")]:
        station.run_for(days * DAY_S)
        assert "".join(state[0] for state in station.raw_states()) == expected


def test_a_wrong_clock_at_the_first_start_deletes_nothing(station):
    station.add(days_ago=50)
    station.add(days_ago=1)
    station.clock.date_s += YEAR_S
    station.start(keep_days=90)
    assert station.raw_states() == ["here", "here"]


def test_a_weekend_without_power_counts_towards_the_age(station):
    station.add(days_ago=88)
    station.add()
    station.start(keep_days=90)
    station.clock.date_s += 3 * DAY_S
    station.start(keep_days=90)
    assert station.raw_states() == ["removed", "here"]


STEPS = st.one_of(
    st.tuples(st.sampled_from(["add", "poll", "restart"]), st.just(0)),
    st.tuples(st.just("run"), st.sampled_from([1, 40, 80])),
    st.tuples(st.just("jump"), st.sampled_from([-9000, -200, 200, 9000])),
)


@settings(max_examples=30)
@given(st.lists(STEPS, min_size=8, max_size=20))
def test_no_sequence_of_jumps_and_restarts_deletes_a_young_sample(tmp_path_factory, steps):
    station = Station(tmp_path_factory.mktemp("jumps"))
    station.start(keep_days=90)
    added_at = []
    is_jump_unseen = False  # the station looks twice a second: no two jumps fit in between
    for step, days in steps:
        if step == "add":
            station.add()
            added_at.append(station.clock.passed_s)
        elif step == "restart":
            station.start(keep_days=90)
            is_jump_unseen = False
        elif step == "jump" and not is_jump_unseen:
            station.clock.date_s += days * DAY_S
            is_jump_unseen = True
        elif step != "jump":
            station.run_for(days * DAY_S)
            is_jump_unseen = False
        for state, time_s in zip(station.raw_states(), added_at, strict=True):
            assert state == "here" or station.clock.passed_s - time_s >= 90 * DAY_S
    station.close()


@pytest.mark.parametrize(
    ("days_ago", "expected"),
    [
        ([-365, 100, 10], "rrh"),  # a date in the future goes with the sample after it
        ([100, 60, 99, 10], "rhrh"),  # a date that was too late holds up no other
        ([100, 10, 9000, 9000, 9], "rhhhh"),  # dates that are too early wait for their turn
    ],
)
def test_wrong_dates_from_an_earlier_release(station, days_ago, expected):
    for days in days_ago:
        station.add(days_ago=days)
    station.add()
    station.start(keep_days=90)
    assert "".join(state[0] for state in station.raw_states()[:-1]) == expected


def test_the_rate_of_deleting_is_bounded_but_keeps_up_with_production(station):
    for _ in range(40):
        station.add(days_ago=100)
    station.add()
    station.start(keep_days=90)
    assert station.raw_states().count("removed") == 20
    station.run_for(600)
    assert station.raw_states().count("removed") == 30
    for _ in range(3):
        station.add()
    station.run_for(0)
    assert station.raw_states().count("removed") == 36


def test_room_is_made_only_as_far_as_needed_and_only_if_that_reaches_the_goal(station, disk):
    for days in (3, 2, 1, 0):
        station.add(size=1000, days_ago=days)
    disk.size = 20_000
    for keep_free_gb in (1e6, 19.5e-6):  # more than the disk; and so much that the newest must go
        station.start(keep_free_gb=keep_free_gb)
        assert station.raw_states() == ["here"] * 4
        assert station.alarm().code == "goal_out_of_reach"
    disk.size += 2000
    station.run_for(60)
    assert station.raw_states() == ["removed", "removed", "here", "here"]
    assert not station.alarm()


def test_a_sample_that_cannot_be_moved_is_named_passed_over_and_tried_again(station, tmp_path):
    first, second = station.add(), station.add()
    station.start(move_to=str(cold := tmp_path / "cold"))
    assert station.alarm().code == "volume_unusable"
    obstacle = cold / first.relative_to(station.archive.root)
    obstacle.parent.mkdir(parents=True)
    obstacle.touch()
    station.run_for(10)
    assert station.raw_states() == ["here", "moved"]
    assert (station.alarm().code, station.alarm().sample_id) == ("sample_passed_over", "S000001")
    assert (second / "a.dat").resolve().is_relative_to(cold)
    obstacle.unlink()
    station.run_for(600)
    assert station.raw_states() == ["moved", "moved"]
    assert not station.alarm()


def test_a_move_is_finished_after_a_crash_and_none_goes_to_a_bare_mount_point(station, tmp_path):
    folder = station.add()
    cold = tmp_path / "cold"
    # As a crash leaves it: copied and taken away, but neither linked nor noted.
    shutil.move(folder, cold / folder.relative_to(station.archive.root))
    station.start(move_to=str(cold))
    assert station.raw_states() == ["moved"]
    assert (folder / "a.dat").stat().st_size == 100
    cold.rename(tmp_path / "unmounted")
    cold.mkdir()
    station.add()
    station.run_for(1)
    assert station.alarm().code == "volume_unusable"
    assert not list(cold.iterdir())


def test_shares_that_hang_hold_up_neither_the_database_nor_the_disk_s_alarm(
    station, disk, tmp_path, monkeypatch
):
    cold = tmp_path / "cold"
    station.start(move_to=str(cold))
    station.add()
    hung = set()
    returns = threading.Event()
    true_stat = Path.stat

    def stat(path, **options):
        if path.is_relative_to(cold) or path.name == "inbox":
            hung.add(path.name)
            returns.wait(60)
        return true_stat(path, **options)

    monkeypatch.setattr(Path, "stat", stat)
    with station.maintenance:
        until(lambda: hung == {"cold", "inbox"})
        station.add()
        disk.size = 200
        station.clock.advance(121)
        until(lambda: station.alarm() and station.alarm("disk"))
        assert (station.alarm().code, station.alarm("disk").code) == ("stuck", "disk_full")
        assert "capture is paused" in station.maintenance.disk.pause_reason()
        returns.set()


@pytest.mark.parametrize("hours", [3, 48])
@pytest.mark.parametrize(("from_inbox", "copies"), [(False, 1), (True, 2)])
def test_the_forecast_is_right_on_the_first_day_and_counts_an_inbox_on_the_same_volume(
    station, disk, hours, from_inbox, copies
):
    for hour in range(hours):
        station.add(size=10_000, days_ago=(hours - hour) / 24, from_inbox=from_inbox)
    if hours < 24:
        for ten_minutes in set(range(18)) - {0, 6, 12}:
            station.add(size=10_000, days_ago=ten_minutes / 144, from_inbox=from_inbox)
    station.start()
    samples_per_day = 24 if hours > 24 else 144
    expected = disk.size / (copies * 10_000 * samples_per_day)
    assert station.maintenance.disk.days_left == pytest.approx(expected, rel=0.02)


def test_one_batch_of_old_files_is_not_taken_for_the_daily_rate(station, disk):
    for _ in range(10):
        station.add(size=100_000, days_ago=0.05)
    station.start()
    assert station.maintenance.disk.days_left == pytest.approx(1000, rel=0.02)


@pytest.mark.parametrize(("from_inbox", "expected"), [(False, None), (True, 1000)])
def test_retention_does_not_stop_an_inbox_from_filling_the_disk(
    station, disk, from_inbox, expected
):
    station.add(size=10**6, from_inbox=from_inbox)
    station.start(keep_days=2)
    assert station.maintenance.disk.days_left == (expected and pytest.approx(expected, rel=0.02))
