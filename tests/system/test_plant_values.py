"""A PLC changes over and gives process values, and so does an MQTT topic."""

import pytest

from harness import until
from plant_peers import MOSQUITTO, Mosquitto, Plc, Subscriber, alarm
from specimens import rough, zygo_dat

pytestmark = pytest.mark.skipif(not MOSQUITTO, reason="no mosquitto: run scripts/setup test")


@pytest.fixture
def broker(tmp_path, nothing_is_left_running):
    made = Mosquitto(tmp_path / "broker").start()
    yield made
    made.stop()


def test_a_sample_takes_the_plc_s_lot_and_product_and_the_plant_s_values(broker, new_station):
    topics = {"feed": "dryer/feed", "old": "dryer/old", "bad": "dryer/bad"}
    coating = {"recipe": "raw", "opcua_values": ["outlet_c"], "mqtt_values": topics}
    mqtt = {"host": "127.0.0.1", "port": broker.port}
    station = new_station(coating=coating, opcua={"host": "127.0.0.1"}, mqtt=mqtt)
    with Subscriber(broker.port) as dryer:
        dryer.client.publish("dryer/old", "1", qos=1, retain=True).wait_for_publish(30)
        station.start()
        for name in ("gloss", "matt"):
            station.client.products.set("coating", name, reason="new", limits={"P.Sq": {"max": 9}})
        until(lambda: any(topic.endswith("/status") for topic in set(dryer.topics)))
        dryer.client.on_message = None
        for number in range(100):  # faster than the link's own loop
            dryer.client.publish("dryer/feed", f'{{"value": {number}}}')
        dryer.client.publish("dryer/bad", "85 °C")
        assert "dryer/bad is no process value" in until(lambda: alarm(station, "mqtt"))

    with Plc(station.port + 4) as plc:
        assert plc.write("Coating.Current", Product="satin") == ["BadInvalidArgument"]
        for _ in range(2):
            assert plc.write("Coating.Current", Lot="4711", Product="matt") == ["Good"] * 2
        assert plc.write("Coating", **{"Values.outlet_c": 85.5}, Request=True) == ["Good"] * 2
        until(lambda: station.client.status().lines["coating"].activity == "waiting for the export")
        (station.inbox / "tile.dat").write_bytes(zygo_dat(rough(0)))
        assert plc.outcome("Coating") == "Done"
        assert plc.read("Coating.Result", "Lot Product ProductVersion Passed") == [
            *("4711", "matt", 1, True)
        ]
    assert station.events(1)[0]["values"] == {"feed": 99, "outlet_c": 85.5}
