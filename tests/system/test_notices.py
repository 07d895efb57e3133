"""The service for notices, as a child of a real station."""

import signal

import zmq

from harness import until
from notice_peers import PASSWORD, MailServer
from surfgrade import Notices
from surfgrade.daemon.config.station import load_config
from surfgrade.daemon.process.link import connect


def test_a_destination_added_to_a_running_station_is_told_after_an_outage_and_a_kill(new_station):
    station = new_station(workers=0).start()
    assert not station.children("notices")
    mail = MailServer()
    Notices(station.config).add("qc", mail.url())
    assert station.ask("notices test --by-station") == [{"destinations": 1}]

    def alarms():
        return [alarm for alarm in station.client.status().alarms if alarm.source == "notices"]

    until(alarms)
    assert "Destination qc: the server refuses the connection." in alarms()[0].problem
    with connect(zmq.SUB, load_config(station.config).endpoints.events) as subscriber:
        subscriber.subscribe(b"heartbeat")
        heartbeat = station.folder / "heartbeat.json"
        heartbeat.write_bytes(subscriber.recv_multipart()[-1])
    assert station.ask("verify", "--head", heartbeat)[0]["head"]["records"] == 1  # the command
    shown = f"{station.client.status()} {station.ask('audit')}"
    station.stop(signal.SIGKILL)
    mail.start()
    try:
        station.start()
        until(lambda: mail.mails)
    finally:
        mail.stop()
    assert "Notices reach this destination" in mail.mails[0].get_content()
    assert not alarms()
    assert PASSWORD not in shown + (station.folder / "run.log").read_text()
