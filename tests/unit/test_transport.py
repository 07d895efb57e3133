"""The station's ports on loopback, against libzmq and against bytes written from RFC 23 and 26."""

import operator
import socket
import tracemalloc
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress

import pytest
import zmq
from hypothesis import given
from hypothesis import strategies as st
from zmq.utils import z85

from surfgrade.daemon.config.keys import KeyRing
from surfgrade.daemon.config.station import Config, NetworkConfig
from surfgrade.daemon.process.alarms import Alarms
from surfgrade.daemon.process.link import connect
from surfgrade.daemon.transport.access import AccessControl
from surfgrade.daemon.transport.connections import Limits
from surfgrade.daemon.transport.ports import Ports
from surfgrade.demo import free_ports
from surfgrade.protocols import zmtp
from surfgrade.protocols.endpoints import Address

GREETING = (b"\xff" + bytes(8) + b"\x7f\x03\x00NULL").ljust(64, b"\0")
DEALER = GREETING + b"\x04\x1c\x05READY\x0bSocket-Type\0\0\0\x06DEALER"
SUB = GREETING + b"\x04\x19\x05READY\x0bSocket-Type\0\0\0\x03SUB"
MB = 1 << 20


class Server:
    """Ports that the test turns by hand. A request is the length of the answer that it gets."""

    def __init__(self, stack, folder, keyed, limits):
        network = NetworkConfig("127.0.0.1") if keyed else None
        self.config = Config(port=free_ports(), data=str(folder), network=network)
        self.endpoints = self.config.endpoints
        self.stack = stack
        self.ports = stack.enter_context(
            Ports(self.config, AccessControl(self.config, Alarms()), limits)
        )
        self.answered = 0

    def answer(self, caller, request_id, request):
        self.answered += 1
        return "x" * int(request)

    def turn(self, timeout_ms=0):
        return self.ports.serve(timeout_ms, self.answer, self.answer)

    def until(self, condition):
        for _ in range(20_000):
            self.turn(1)
            if condition():
                return
        pytest.fail("the condition never held")

    def peer(self, kind, address):
        return self.stack.enter_context(connect(kind, address))

    def subscriber(self, prefix=b""):
        peer = self.peer(zmq.SUB, self.endpoints.events)
        peer.subscribe(prefix)
        assert any(self.turn(1) for _ in range(20_000))
        return peer

    def plain(self, address, data):
        peer = self.stack.enter_context(socket.create_connection((address.host, address.port)))
        peer.sendall(data)
        peer.setblocking(False)
        return peer

    def receive(self, peer):
        self.until(lambda: peer.poll(0))
        return peer.recv_multipart()

    def still_answers(self):
        peer = self.peer(zmq.DEALER, self.endpoints.commands)
        peer.send_multipart([b"id", b"2"])
        return self.receive(peer) == [b"id", b'"xx"']

    def until_dropped(self, peer, action):
        with peer.get_monitor_socket(zmq.EVENT_DISCONNECTED) as monitor:
            action()
            self.until(lambda: monitor.poll(0))
            peer.disable_monitor()
        peer.close()


@pytest.fixture
def new_server(tmp_path):
    with ExitStack() as stack:
        yield lambda keyed=False, **limits: Server(stack, tmp_path, keyed, Limits(**limits))


@pytest.fixture(params=[False, True], ids=["plain", "keyed"])
def server(request, new_server):
    return new_server(request.param)


@contextmanager
def memory_stays_below(most_bytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < most_bytes
    finally:
        tracemalloc.stop()


def has_ended(peer):
    try:
        while peer.recv(MB):
            pass
    except BlockingIOError:
        return False
    except ConnectionResetError:
        pass
    return True


def test_requests_sent_at_once_are_all_answered_in_order_whatever_their_size(server):
    peer = server.peer(zmq.DEALER, server.endpoints.commands)
    sizes = [0, 220, 221, 253, 254, 5 * MB, 1, 5 * MB, 2]
    for size in sizes:
        peer.send_multipart([b"%d" % size, b"%300d" % size])
    for size in sizes:
        assert server.receive(peer) == [b"%d" % size, b'"%s"' % (b"x" * size)]


def test_subscribers_get_their_topics_and_zeromq_s_own_heartbeats_are_answered(server):
    grades = server.subscriber(b"gr")
    for topic in ("failed", "grade"):
        server.ports.publish(topic, b"{}")
    assert server.receive(grades) == [b"grade", b"{}"]
    grades.unsubscribe(b"gr")
    grades.subscribe(b"fa")
    assert any(server.turn(1) for _ in range(20_000))
    for topic in ("grade", "failed"):
        server.ports.publish(topic, b"{}")
    assert server.receive(grades) == [b"failed", b"{}"]

    pinging = server.plain(server.endpoints.events, SUB + b"\x04\x09\x04PING\0\0ab")
    heard = bytearray()

    def is_answered():
        with suppress(BlockingIOError):
            heard.extend(pinging.recv(999))
        return heard.endswith(b"\x04\x07\x04PONGab")

    server.until(lambda: has_ended(pinging) if server.endpoints.keys else is_answered())


@pytest.mark.parametrize("port", ["commands", "jobs"])
@pytest.mark.parametrize("frames", [[b"x" * 60_000] * 400, [b""] * 10_000], ids=["large", "empty"])
def test_a_message_of_many_frames_ends_only_its_connection(server, port, frames):
    peer = server.peer(zmq.DEALER, getattr(server.endpoints, port))
    with memory_stays_below(4 * MB):
        server.until_dropped(peer, lambda: peer.send_multipart(frames))
    assert server.still_answers()


@pytest.mark.parametrize(
    "messages",
    [[[b"\1%d" % number] for number in range(100)], [[b"\1" * 300]], [[b"x" * 1000] * 100]],
    ids=["many subscriptions", "a long one", "many frames"],
)
def test_a_subscriber_that_passes_a_limit_loses_only_its_connection(server, messages):
    other = server.subscriber()
    peer = server.peer(zmq.XSUB, server.endpoints.events)
    server.until_dropped(peer, lambda: [peer.send_multipart(frames) for frames in messages])
    server.ports.publish("grade", b"{}")
    assert server.receive(other) == [b"grade", b"{}"]


def test_answers_that_nobody_reads_do_not_pile_up(new_server):
    server = new_server()
    server.plain(server.endpoints.commands, DEALER + b"\x01\x01a\x00\x071000000" * 500)
    with memory_stays_below(8 * MB):
        for _ in range(600):
            server.turn()
    assert 0 < server.answered < 50  # as many as the kernel's buffers hold
    assert server.still_answers()


def test_a_stalled_subscriber_costs_little_memory_and_delays_nobody(new_server):
    server = new_server()
    server.plain(server.endpoints.events, SUB + b"\x00\x01\x01")
    assert any(server.turn(1) for _ in range(20_000))
    reading = server.subscriber()
    with memory_stays_below(4 * MB):
        for number in range(200):
            server.ports.publish("grade", b"%200000d" % number)
            assert int(server.receive(reading)[1]) == number


def test_unfinished_messages_on_many_connections_share_one_budget(new_server):
    server = new_server(total_bytes=MB)
    unfinished = DEALER + b"\x02" + (8 * MB).to_bytes(8) + bytes(60_000)
    with memory_stays_below(3 * MB):
        for _ in range(100):
            server.plain(server.endpoints.jobs, unfinished)
            for _ in range(4):
                server.turn()
    assert server.still_answers()


def test_a_key_with_too_many_connections_loses_its_own_and_no_other_s(new_server, tmp_path):
    server = new_server(keyed=True, connections=8)
    quiet = server.subscriber()
    with KeyRing(tmp_path).issuing("leaky", "watch") as keys:
        address = Address("127.0.0.1", server.config.port, keys)
    strangers = [server.plain(address, b"") for _ in range(20)]
    server.until(lambda: sum(map(has_ended, strangers)) == 13)
    for _ in range(12):
        peer = server.peer(zmq.DEALER, address)
        peer.send_multipart([b"id", b"0"])
        server.receive(peer)
    server.ports.publish("grade", b"{}")
    assert server.receive(quiet) == [b"grade", b"{}"]


def test_an_answer_from_another_thread_holds_up_only_its_own_connection(new_server):
    server = new_server()
    futures = [Future(), Future()]
    replies = iter([futures[0], "xx", futures[1]])
    server.answer = lambda *_: next(replies)
    peer = server.peer(zmq.DEALER, server.endpoints.commands)
    for request_id in (b"first", b"second"):
        peer.send_multipart([request_id, b""])
    server.until(lambda: operator.length_hint(replies) == 2)
    assert server.still_answers()
    futures[0].set_result("late")
    futures[1].set_exception(OSError("no share"))
    assert server.receive(peer) == [b"first", b'"late"']
    assert b"could not do it: no share" in server.receive(peer)[1]


def test_a_peer_that_never_finishes_its_handshake_is_dropped(new_server):
    server = new_server(handshake_s=0.01)
    silent = server.plain(server.endpoints.commands, GREETING[:9])
    server.until(lambda: has_ended(silent))


def events_in(pieces, socket_type=b"ROUTER", secret_key=None):
    session = zmtp.Session(socket_type, 1000, secret_key)
    events = []
    for piece in pieces:
        session.receive(piece)
        while (event := session.next_event()) is not zmtp.Progress.NEED_DATA:
            if isinstance(event, zmtp.Identified):
                session.admit()
            if event is not zmtp.Progress.GO_ON:
                events.append(event)
        assert session.held_bytes < 2100
    return events


def test_bytes_mean_the_same_however_they_are_split():
    data = DEALER + b"\x01\x02id" + b"\x02\0\0\0\0\0\0\x01\x2c" + bytes(300)
    expected = [zmtp.Identified(None), zmtp.Message([b"id", bytes(300)])]
    assert events_in([data]) == events_in(bytes([byte]) for byte in data) == expected


@given(st.sampled_from([b"", GREETING, DEALER, SUB]), st.lists(st.binary(max_size=40)))
def test_any_bytes_give_events_or_a_peer_error(start, pieces):
    for socket_type in (b"ROUTER", b"PUB"):
        with suppress(zmtp.PeerError):
            events_in([start, *pieces], socket_type)


@contextmanager
def curve_session(client_public=None):
    """Yield a session that libzmq has joined, and the encrypted frame that libzmq then sent."""
    server_public, server_secret = zmq.curve_keypair()
    public, secret = zmq.curve_keypair()
    session = zmtp.Session(b"ROUTER", 1000, z85.decode(server_secret))
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        zmq.Context.instance().socket(zmq.DEALER) as client,
    ):
        client.linger = 0
        client.curve_serverkey = server_public
        client.curve_publickey = client_public or public
        client.curve_secretkey = secret
        client.connect(f"tcp://127.0.0.1:{listener.getsockname()[1]}")
        with listener.accept()[0] as link:
            link.sendall(session.greeting())
            while not isinstance(event := session.next_event(), zmtp.Identified):
                if event is zmtp.Progress.NEED_DATA:
                    session.receive(link.recv(999))
                elif isinstance(event, zmtp.Reply):
                    link.sendall(event.data)
            assert event.public_key == z85.decode(public)
            link.sendall(session.admit())
            client.send(b"order")
            yield session, link.recv(40, socket.MSG_WAITALL)


def test_a_public_key_without_its_secret_proves_nothing():
    with pytest.raises(zmtp.PeerError, match="another key"), curve_session(zmq.curve_keypair()[0]):
        pass


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda frame: frame, "sent again"),
        (lambda frame: frame[:17] + b"\x09" + frame[18:], "was changed"),
        (lambda frame: b"\x00\x05order", "not encrypted"),
    ],
)
def test_an_encrypted_frame_cannot_be_repeated_changed_or_replaced(change, cause):
    with curve_session() as (session, frame):
        session.receive(frame + change(frame))
        assert session.next_event() == zmtp.Message([b"order"])
        with pytest.raises(zmtp.PeerError, match=cause):
            session.next_event()
