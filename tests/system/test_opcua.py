"""A PLC's view of a running station."""

import asyncio
import json
import math
import shutil
import signal
import socket
import tomllib
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from types import SimpleNamespace

import pytest
from asyncua import Client, ua

import surfgrade
from harness import ROOT, RunningStation, until
from logbook import Logbook
from plant_peers import Plc, add_events, alarm, example, listens, make_certificate
from specimens import rough, zygo_dat

RESULT = "SampleId Lot Grade GradeNumber Code Seq"
BLANK = ["", "", "", -1, "", 0]


def tile(grade, seed):
    return zygo_dat(rough(seed, sq_um=grade))


def export(station, grade):
    """As an operator does once the line waits."""
    until(lambda: station.client.status().lines["coating"].activity == "waiting for the export")
    seed = 100 + station.client.status().last_seq
    (station.inbox / f"{seed}.dat").write_bytes(tile(grade, seed))


def is_awaited(station):
    stored = json.loads((station.folder / "data" / "opcua.json").read_text())
    return stored["lines"]["coating"]["acquisition"]


def connect(station, **options):
    return Plc(station.port + 4, **options)


@pytest.fixture(scope="module")
def station(tmp_path_factory):
    folder = tmp_path_factory.mktemp("opcua")
    for grade in (1, 5):
        (folder / "tiles" / f"0{grade}").mkdir(parents=True)
        for seed in range(8):
            (folder / "tiles" / f"0{grade}" / f"{seed}.dat").write_bytes(tile(grade, seed))
    surfgrade.train(folder / "tiles", recipe="raw", method="squid").save(folder / "model.json")
    coating = {"recipe": "raw", "model": str(folder / "model.json")}
    table = tomllib.loads(example("reference/plant.md", "toml", "localhost"))["opcua"]
    made = RunningStation(folder / "dryer", False, {"coating": coating, "opcua": table})
    try:
        yield made.start()
    finally:
        made.close()


@pytest.fixture
def plc(station):
    with connect(station) as connected:
        for line in ("Coating", "Powder"):
            connected.write(line, SampleId="", Lot="", Product="", Request=False)
        yield connected


def test_a_plc_triggers_a_capture_and_reads_its_grade(station, plc):
    heard = []
    listener = SimpleNamespace(datachange_notification=lambda _, value, __: heard.append(value))
    watched = [plc.node("Coating.Done"), plc.node("Coating.Result.Grade")]
    plc.client.create_subscription(100, listener).subscribe_data_change(watched)
    assert plc.write("Coating", Request=True, SampleId="µ 7", Lot="4711") == ["Good"] * 3
    assert (plc.state("Coating"), plc.read("Coating.Result", RESULT)) == ("Busy", BLANK)
    export(station, 5)
    assert plc.outcome("Coating") == "Done"
    *_, event = station.client.events(follow=False)
    for block in ("Coating.Result", "Coating.Last"):
        assert plc.read(block, RESULT) == ["µ 7", "4711", "05", 5, "", event.seq]
        assert plc.read(block, "Confidence Time") == [
            event.confidence,
            datetime.fromisoformat(event.time),
        ]
    assert plc.read("Powder.Last", RESULT) == BLANK

    # Held, or written in every cycle, it is one request. Another sample's is not taken for it.
    assert plc.write("Coating", SampleId="µ 7", Request=True) == ["Good"] * 2
    assert plc.write("Coating", SampleId="next", Request=True) == ["BadInvalidState"] * 2
    assert not station.client.status().pending
    assert station.client.regrade("coating", "µ 7") == 1
    until(lambda: not station.client.status().pending)
    (station.inbox / "unasked.dat").write_bytes(tile(1, 50))
    until(lambda: plc.read("Coating.Last", "Seq") != event.seq)
    assert plc.read("Coating.Last", "Grade Seq") == ["01", event.seq + 2]
    assert plc.read("Coating.Result", "Grade Seq") == ["05", event.seq]

    until(lambda: True in heard)
    plc.write("Coating", Request=False)
    assert (plc.state("Coating"), plc.read("Coating.Result", RESULT)) == ("Ready", BLANK)
    assert math.isnan(plc.read("Coating.Result", "Confidence"))
    until(lambda: heard[-4:] == ["05", True, False, ""], 20)


def test_the_manuals_program(station, capsys):
    code = example("reference/plant.md", "python", "plc").replace("5574", str(station.port + 4))
    with ThreadPoolExecutor() as pool:
        running = pool.submit(exec, code, {})
        export(station, 1)
        running.result()
    assert capsys.readouterr().out == "tile-07 01 \n"


def test_the_manual_lists_every_variable(plc):
    def leaves(node):
        below = [name for child in node.get_children() for name in leaves(child)]
        return below or [node.nodeid.Identifier]

    page = (ROOT / "docs" / "reference/plant.md").read_text()
    for name in (leaf for top in ("Station", "Powder") for leaf in leaves(plc.node(top))):
        parts = name.replace("Powder", "LINE").split(".")
        wanted = [f"{parts[0]}.{parts[1]}.…", parts[2]] if parts[2:] else [".".join(parts)]
        assert all(f"`{text}`" in page for text in wanted), name
    assert plc.client.get_namespace_index("urn:surfgrade") == 2


@pytest.mark.parametrize(
    ("line", "sample_id", "words"),
    [
        ("Powder", "A", "turntable"),
        ("Coating", "x" * 70_000, "200"),
        ("Coating", "a\nb", "control"),
        ("Coating", "\udcb5m", "UTF-8"),
    ],
    ids=["no line", "long", "two lines", "Latin-1"],
)
def test_a_refusal_is_an_error_with_its_reason(station, plc, line, sample_id, words):
    plc.write(line, SampleId=sample_id, Request=True)
    assert (plc.outcome(line), plc.read(f"{line}.Result", "Code")) == ("Error", "refused")
    assert words in plc.read(f"{line}.Result", "Reason")
    assert not station.client.status().pending


def test_only_the_inputs_can_be_written_and_only_rightly(station, plc):
    assert plc.write("Coating", Done=True) == ["BadNotWritable"]
    assert plc.write("Coating.Result", Grade="10") == ["BadNotWritable"]
    assert plc.write("Coating", Request=[True]) == ["BadTypeMismatch"]
    assert plc.write("Coating", SampleId=7, Request=True) == [
        "BadTypeMismatch",
        "BadOperationAbandoned",
    ]
    with pytest.raises(ua.uaerrors.BadInvalidArgument):
        plc.client.write_values([plc.node("Coating.Request")] * 2, [False, True])
    with pytest.raises(ua.uaerrors.BadNotWritable):
        plc.node("Coating.Last.Grade").set_writable()
    with pytest.raises(ua.uaerrors.BadUserAccessDenied):
        plc.client.delete_nodes([plc.node("Coating.Done")])
    with pytest.raises(ua.uaerrors.BadIdentityTokenRejected):
        connect(station, user="admin")
    assert plc.state("Coating") == "Ready"


def test_a_request_that_cannot_be_stored_is_not_taken(station, plc):
    (file := station.folder / "data" / "opcua.json").unlink()
    file.mkdir()
    assert plc.write("Coating", Request=True) == ["BadResourceUnavailable"]
    file.rmdir()
    assert (plc.state("Coating"), station.client.status().pending) == ("Ready", 0)


def test_no_read_sees_half_a_result(station, plc):
    for number in range(1, 41):
        names = dict.fromkeys(("sample_id", "lot", "grade"), str(number))
        add_events(station, 1, line="powder", **names)
        assert len(set(plc.read("Powder.Last", "SampleId Lot Grade"))) == 1
    until(lambda: plc.read("Powder.Last", "GradeNumber") == 40)


def test_alarms_and_the_heartbeat_follow_the_station(station, plc):
    plc.write("Coating", SampleId="torn", Request=True)
    until(lambda: station.client.status().lines["coating"].activity == "waiting for the export")
    (station.inbox / "torn.dat").write_bytes(tile(1, 0)[:2000])
    assert plc.outcome("Coating") == "Error"
    assert plc.read("Coating.Result", "Grade Code") == ["", "unfinished_file"]
    until(lambda: plc.read("Station.Alarm", "Active"))
    assert plc.read("Coating.Alarm", "Count Source Code") == [1, "export", "unfinished_file"]
    assert not plc.read("Powder.Alarm", "Active")

    station.process.send_signal(signal.SIGSTOP)
    try:
        plc.write("Powder", Request=True)
        assert plc.outcome("Powder") == "Error"
        assert plc.read("Powder.Result", "Code") == "unconfirmed"
        until(lambda: not plc.read("Station", "Online"))
        stuck = plc.read("Station", "Heartbeat")
        assert plc.read("Powder.Alarm", "Reason") == "the station does not answer"
    finally:
        station.process.send_signal(signal.SIGCONT)
    until(lambda: plc.read("Station", "Heartbeat") > stuck and plc.read("Station", "Online"))


def test_a_handshake_outlasts_the_link_and_the_station(station):
    """The last to use this station, which it stops."""
    with connect(station) as plc:
        plc.write("Coating", Request=False)
        plc.write("Coating", SampleId="kept", Lot="L", Request=True)
    before = station.client.status().last_seq
    until(lambda: is_awaited(station))
    (link,) = station.children("plant.opcua")
    link.kill()
    export(station, 5)
    assert "opcua service" in until(lambda: alarm(station, "opcua"))
    with connect(station) as plc:
        assert plc.write("Coating", SampleId="kept", Request=True) == ["Good"] * 2
        assert plc.outcome("Coating") == "Done"
        assert plc.read("Coating.Result", RESULT) == ["kept", "L", "05", 5, "", before + 1]
        assert not station.client.status().pending
        until(lambda: not alarm(station, "opcua"))
        plc.write("Coating", Request=False)
        plc.write("Coating", SampleId="cut off", Request=True)
    until(lambda: is_awaited(station))
    assert station.stop() == 0
    station.configure(workers=0)

    with socket.create_server(("127.0.0.1", station.port + 4)):
        station.start()
        assert "Address already in use" in until(lambda: alarm(station, "opcua"))
    with connect(station) as plc:
        assert plc.state("Coating") == "Error"
        result = plc.read("Coating.Result", RESULT)
        assert result == ["cut off", "L", "", -1, "interrupted", before + 2]
        until(lambda: not alarm(station, "opcua"))
    station.stop()


def test_any_lines_are_served_each_with_the_sample_that_it_took_last(new_station):
    rigs = {"powder": None, "coating": None, "dryer-1": {"kind": "rig"}, "B2": {"kind": "rig"}}
    station = new_station(workers=0, lines=rigs, opcua={})
    with Logbook(station.folder / "data") as book:
        slow = book.take()
        book.grade("B", line="dryer-1", grade=None, passed=False, reason="beyond the scale")
        book.grade("A", line="dryer-1", passed=True, acquisition=slow)
    with connect(station.start()) as plc:
        folders = {node.nodeid.Identifier for node in plc.client.nodes.objects.get_children()}
        assert {name for name in folders if isinstance(name, str)} == {"Station", "Dryer-1", "B2"}
        add_events(station, 1, line="dryer-1", passed=True, sampling_order=1)
        add_events(station, 1, line="B2", sample_id="C")
        until(lambda: plc.read("B2.Last", "SampleId") == "C")
        assert plc.read("Dryer-1.Last", "SampleId Passed OutOfLimits") == ["B", False, True]
        plc.write("B2", Request=True)
        assert (plc.outcome("B2"), plc.state("Dryer-1")) == ("Error", "Ready")


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    table = tomllib.loads(example("reference/plant.md", "toml", "trusted"))["opcua"] | {
        "host": "127.0.0.1"
    }
    folder = tmp_path_factory.mktemp("secure")
    made = RunningStation(folder, False, {"workers": 0, "opcua": table})
    for name in ("opcua", "plc", "stranger"):
        make_certificate(folder, name)
    make_certificate(folder, "scada", **{"3650": "10"})
    shutil.copy(folder / "stranger.key", folder / "thief.key")
    shutil.copy(folder / "plc.pem", folder / "thief.pem")
    for key in folder.glob("*.key"):
        shutil.copy(key, f"{key}.pem")  # asyncua's client goes by the ending
    try:
        yield made.start()
    finally:
        made.close()


def security(station, name, policy="Basic256Sha256", mode="SignAndEncrypt"):
    files = (station.folder / file for file in (f"{name}.pem", f"{name}.key.pem", "opcua.der"))
    return ",".join([policy, mode, *map(str, files)])


@pytest.mark.parametrize("policy", ["Basic256Sha256", "Aes128Sha256RsaOaep", "Aes256Sha256RsaPss"])
def test_a_trusted_client_reads_and_triggers(secure, policy):
    with connect(secure, security=security(secure, "plc", policy)) as plc:
        plc.write("Powder", Request=False)
        assert plc.write("Powder", Request=True) == ["Good"]
        assert "turntable" in until(lambda: plc.read("Powder.Result", "Reason"))  # the station's
        assert plc.write("Powder.Last", Grade="1") == ["BadNotWritable"]
        modes = {endpoint.SecurityMode for endpoint in plc.client.get_endpoints()}
        assert modes == {ua.MessageSecurityMode.SignAndEncrypt}


def test_the_record_of_commands_names_the_certificate(secure):
    with connect(secure, security=security(secure, "plc")) as plc:
        plc.write("Powder", Request=False)
        plc.write("Powder", Request=True)
        plc.outcome("Powder")
    assert "opcua: plc.der" in str(secure.ask("audit"))


def test_a_read_only_client_cannot_trigger_and_its_expiry_is_announced(secure):
    with connect(secure, security=security(secure, "scada")) as scada:
        assert scada.write("Coating", Request=True) == ["BadUserAccessDenied"]
        assert scada.state("Coating") == "Ready"
        assert "scada.der is valid only" in until(lambda: scada.read("Station.Alarm", "Reason"))
        assert scada.read("Station.Alarm", "Count") == 1


async def served_although_refused(
    station, name=None, mode="SignAndEncrypt", token=None, timeout_s=1, **login
):
    """What the server does for a client that carries on past every refusal."""
    client = Client(f"opc.tcp://127.0.0.1:{station.port + 4}", timeout=timeout_s)
    if name:
        await client.set_security_string(security(station, name, mode=mode))
    if user := login.get("certificate"):
        await client.load_client_certificate(station.folder / f"{user}.pem")
        await client.load_private_key(station.folder / f"{user}.key.pem")
        login["certificate"] = client.user_certificate

    async def session():
        if token:
            client.uaclient.protocol.authentication_token = token
        else:
            await client.create_session()

    def activation():
        if name or login:
            return client.activate_session(**login)
        anonymous = ua.ActivateSessionParameters(UserIdentityToken=ua.AnonymousIdentityToken())
        return client.uaclient.activate_session(anonymous)

    node, served = client.get_node("ns=2;s=Coating.Request"), []
    steps = {"channel": client.open_secure_channel, "session": session, "login": activation}
    steps |= {"read": node.read_value, "trigger": lambda: node.write_value(True)}
    await client.connect_socket()
    await client.send_hello()
    for step, attempt in steps.items():
        (outcome,) = await asyncio.gather(attempt(), return_exceptions=True)
        served += [step] * (not isinstance(outcome, BaseException))
        if not served:
            break
    client.disconnect_socket()
    return set(served) - {"channel", "session"}


@pytest.mark.parametrize(
    "client",
    [
        {},
        {"name": "stranger"},
        {"name": "thief"},
        {"name": "plc", "mode": "Sign"},
        {"name": "plc", "username": "admin", "password": "admin"},
        {"name": "stranger", "username": "admin", "password": "admin"},
        {"name": "stranger", "certificate": "plc"},
    ],
    ids=json.dumps,
)
def test_no_other_client_reads_or_triggers(secure, client):
    with connect(secure, security=security(secure, "plc")) as plc:
        assert not asyncio.run(served_although_refused(secure, **client))
        assert plc.state("Coating") == "Ready"


def test_a_trusted_session_cannot_be_taken_over_by_counting(secure):
    """Left alone, asyncua numbers its sessions from 10, and their tokens from 1000."""
    with connect(secure, security=security(secure, "plc")) as plc:
        guess = ua.NodeId(plc.client.aio_obj.session_id.Identifier + 990)
        assert not asyncio.run(served_although_refused(secure, token=guess))


def test_the_probe_is_served_when_it_should_be_and_the_log_names_strangers(secure):
    until(lambda: listens(secure.port + 4))
    assert asyncio.run(served_although_refused(secure, "scada", timeout_s=60)) == {"login", "read"}
    assert not asyncio.run(served_although_refused(secure, "stranger"))
    log = secure.folder / "run.log"
    until(lambda: "CN=surfgrade stranger" in log.read_text())
    assert all(json.loads(line) for line in log.read_text().splitlines())
