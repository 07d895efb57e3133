"""From an empty folder to a lot report, with no restart and no edit of station.toml."""

import json
import urllib.request

import pytest

from harness import RunningStation, until
from inline import surfgrade
from notice_peers import MailServer
from specimens import rough, zygo_dat
from surfgrade import Notices


class UneditedStation(RunningStation):
    def configure(self, **changes):
        """The config stays as `init` wrote it."""

    def do(self, *arguments):
        return surfgrade(*arguments, "--config", self.config).stdout

    def measure(self, *sq_um):
        """Export a small tile for each value, and return their events."""
        before = self.client.status().last_seq
        for seed, value in enumerate(sq_um, before):
            (self.inbox / f"{seed:02d}.dat").write_bytes(zygo_dat(rough(seed, sq_um=value)))
        events = self.events(before + len(sq_um))[before:]
        return sorted(events, key=lambda event: event["source"]["name"])


@pytest.fixture
def station(tmp_path, nothing_is_left_running):
    made = UneditedStation(tmp_path / "plant", False, {})
    yield made
    made.close()


@pytest.fixture
def mail(nothing_is_left_running):
    server = MailServer().start()
    yield server
    server.stop()


def test_a_new_station_gets_from_limits_to_a_lot_report(station, mail, tmp_path):
    config_text = station.config.read_text()
    station.start()
    Notices(station.config).add("qc", mail.url())
    product = ("--line", "coating", "--recipe", "raw", "--reason", "drawing 7")

    station.do("products", "set", "gloss", *product, "--max", "P.Sq=1.5")
    station.do("changeover", "--line", "coating", "--lot", "4711")
    good, bad = station.measure(1, 2)
    assert (good["passed"], bad["passed"], bad["product_version"]) == (True, False, 1)
    until(lambda: any("FAIL" in each and bad["sample_id"] in each for each in mail.subjects()))

    station.do("products", "set", "matt", *product, "--max", "P.Sq=5")
    station.do("changeover", "--line", "coating", "--lot", "4712", "--product", "matt")
    plan = [(part, operator) for part in (2, 3, 4) for operator in (1, 2) for _ in range(2)]
    events = station.measure(*(part for part, _ in plan))
    assert {(each["lot"], each["product"], each["passed"]) for each in events} == {
        ("4712", "matt", True)
    }

    rows = [
        f"{event['sample_id']};{part},5;{part};{operator}"
        for event, (part, operator) in zip(events, plan, strict=True)
    ]
    (table := tmp_path / "lab.csv").write_text("\n".join(["Sample;Moisture;Part;Person", *rows]))
    station.do("import-table", table)
    chosen = (station.config, "--lot", "4712", "--json")
    columns = ("--value", "P.Sq", "--part", "process.part", "--operator", "process.person")
    study = json.loads(surfgrade("gauge", *chosen, *columns).stdout)
    assert study["part"] == pytest.approx(1, abs=0.1)  # the deviation of 2, 3 and 4 µm
    assert study["gauge"] < 0.2

    assert json.loads(station.do("lot", "4712", "--json"))["passed"] is True
    address = f"{station.client.status().dashboard.rstrip('/')}/lots/report?lot=4711"
    with urllib.request.urlopen(address, timeout=60) as answer:
        page = answer.read().decode()
    assert "1 of 2 samples failed" in page
    assert "P.Sq at most 1.5 µm (version 1, for 2 of the samples)" in page
    station.do("verify")
    assert (station.config.read_text(), station.process.poll()) == (config_text, None)
