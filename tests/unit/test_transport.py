"""The limits on peers, on ports of the test's own on loopback, which the test turns by hand."""

import socket
import time
from concurrent.futures import Future
from contextlib import ExitStack, suppress

import numpy as np
import pytest
import zmq

from harness import free_ports
from surfgrade.daemon.config.station import Config, NetworkConfig
from surfgrade.daemon.process.alarms import Alarms
from surfgrade.daemon.process.link import connect
from surfgrade.daemon.transport.access import AccessControl
from surfgrade.daemon.transport.heap import Heap
from surfgrade.daemon.transport.limits import Limits
from surfgrade.daemon.transport.ports import Ports

MB = 1 << 20
BUDGET = 32 * MB
# From RFC 23. A peer of plain bytes keeps nothing in this process's heap, as libzmq would.
GREETING = (b"\xff" + bytes(8) + b"\x7f\x03\x00NULL").ljust(64, b"\0")
DEALER = GREETING + b"\x04\x1c\x05READY\x0bSocket-Type\0\0\0\x06DEALER"
SUB = GREETING + b"\x04\x19\x05READY\x0bSocket-Type\0\0\0\x03SUB"


def frame(body, more=False):
    return bytes([3 if more else 2]) + len(body).to_bytes(8) + body


class Server:
    """A request to it is the length of the answer that it gives."""

    def __init__(self, stack, folder, keyed, limits):
        network = NetworkConfig("127.0.0.1") if keyed else None
        config = Config(port=free_ports(), data=str(folder), network=network)
        self.endpoints = config.endpoints
        self.stack = stack
        self.alarms = Alarms()
        access = AccessControl(config, self.alarms)
        self.ports = stack.enter_context(Ports(config, access, self.alarms, limits))

    def answer(self, caller, request_id, request):
        return "x" * int(request)

    def turn(self):
        return self.ports.serve(1, self.answer, self.answer)

    def until(self, condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline, "the condition never held"
            self.turn()

    def peer(self, kind, address):
        return self.stack.enter_context(connect(kind, address))

    def plain(self, address, handshake=b""):
        peer = self.stack.enter_context(socket.create_connection((address.host, address.port), 60))
        peer.sendall(handshake)
        heard = b""
        while handshake and b"READY" not in heard:
            more = peer.recv(100)
            assert more
            heard += more
        return peer

    def receive(self, peer):
        self.until(lambda: peer.poll(0))
        return peer.recv_multipart()

    def still_answers(self):
        """It repeats its request, as a client does."""
        peer = self.peer(zmq.DEALER, self.endpoints.commands)
        self.until(lambda: peer.send_multipart([b"id", b"2"]) or peer.poll(5))
        return peer.recv_multipart() == [b"id", b'"xx"']

    def alarm_codes(self):
        return [alarm.code for alarm in self.alarms.active()]


@pytest.fixture
def new_server(tmp_path):
    with ExitStack() as stack:

        def make(keyed=False, **limits):
            return Server(stack, tmp_path, keyed, Limits(**{"memory_bytes": BUDGET} | limits))

        yield make


def has_ended(peer):
    peer.setblocking(False)
    with suppress(ConnectionResetError):
        try:
            while peer.recv(MB):
                pass
        except BlockingIOError:
            return False
    return True


def ends_while_sending(peer, blocks):
    try:
        for block in blocks:
            peer.sendall(block)
    except (BrokenPipeError, ConnectionResetError):
        return True
    return False


@pytest.mark.parametrize(
    ("port", "handshake", "block"),
    [
        ("commands", DEALER, frame(bytes(60_000), more=True) * 16),
        ("commands", DEALER, b"\x01\x00" * 50_000),
        ("jobs", DEALER, frame(bytes(MB), more=True)),
        ("events", SUB, frame(bytes(1000), more=True) * 1000),
    ],
    ids=["large frames", "empty frames", "a worker", "a subscriber"],
)
def test_an_endless_message_is_cut_off_even_while_the_main_loop_is_busy(
    new_server, port, handshake, block
):
    server = new_server()
    before = Heap().small_block_bytes()
    peer = server.plain(getattr(server.endpoints, port), handshake)
    assert ends_while_sending(peer, [block] * 1000)
    server.until(lambda: server.alarm_codes() == ["too_much_data"])
    server.until(lambda: Heap().small_block_bytes() - before < BUDGET / 2)
    assert "127.0.0.1" in server.alarms.active()[0].reason
    assert server.still_answers()


def test_unfinished_messages_on_many_connections_share_one_budget(new_server):
    server = new_server()
    before = Heap().small_block_bytes()
    unfinished = frame(bytes(2 * MB), more=True)
    for peer in [server.plain(server.endpoints.jobs, DEALER) for _ in range(40)]:
        ends_while_sending(peer, [unfinished])
    server.until(lambda: server.alarm_codes() == ["too_much_data"])
    server.until(lambda: Heap().small_block_bytes() - before < BUDGET + MB)
    assert server.still_answers()


def test_subscriptions_count_towards_the_budget(new_server):
    server = new_server(memory_bytes=8 * MB)
    peer = server.plain(server.endpoints.events, SUB)
    for number in range(500):
        ends_while_sending(peer, [frame(b"\1" + (b"%d" % number).ljust(1000))])
        server.turn()
    server.until(lambda: has_ended(peer) and server.alarm_codes() == ["too_much_data"])


def test_answers_that_nobody_reads_count_towards_the_budget(new_server):
    server = new_server()
    before = Heap().small_block_bytes()
    peer = server.plain(server.endpoints.commands, DEALER)
    peer.sendall((frame(b"id", more=True) + frame(b"1000000")) * 100)
    server.until(lambda: server.alarm_codes() == ["too_much_data"])
    assert server.still_answers()
    server.until(lambda: Heap().small_block_bytes() - before < BUDGET)


def test_idle_connections_beyond_the_limit_make_way(new_server):
    server = new_server(connections=10)
    peers = [server.plain(server.endpoints.commands) for _ in range(40)]
    server.until(lambda: sum(map(has_ended, peers)) >= 30)
    assert server.alarm_codes() == ["too_many_connections"]
    assert server.still_answers()


def test_decoded_photos_are_not_taken_for_what_peers_hold():
    """Together these are several times the budget: 36 megapixels, in three forms."""
    heap = Heap()
    before = heap.small_block_bytes()
    photos = [np.empty((4912, 7360, 3), kind) for kind in (np.uint16, np.float32, np.float64)]
    assert heap.small_block_bytes() - before < Limits().memory_bytes < sum(p.nbytes for p in photos)


def test_the_station_s_own_growth_raises_no_alarm_and_locks_nobody_out(new_server):
    server = new_server(memory_bytes=8 * MB)
    peer = server.plain(server.endpoints.commands, DEALER)
    for _ in range(20):  # these connect again and again
        server.peer(zmq.SUB, server.endpoints.events).subscribe(b"")
    own = [bytearray(MB) for _ in range(16)]
    server.until(lambda: has_ended(peer))
    server.until(lambda: server.ports._limiter._exceeded_at is None)
    assert server.still_answers()
    assert not server.alarm_codes()
    del own


@pytest.mark.parametrize("keyed", [False, True])
def test_a_whole_message_of_many_frames_is_dropped_and_the_next_is_answered(new_server, keyed):
    server = new_server(keyed)
    peer = server.peer(zmq.DEALER, server.endpoints.commands)
    for frames in ([b"one"], [b"id", b"1", b"1"], [b"1"] * 5000, [b"id", b"3"]):
        peer.send_multipart(frames)
    assert server.receive(peer) == [b"id", b'"xxx"']


def test_an_answer_from_another_thread_holds_up_nothing_and_is_prepared_once(new_server):
    server = new_server()
    futures = [Future(), Future()]
    replies = iter([*futures, "at once"])
    server.answer = lambda *_: next(replies)
    peer = server.peer(zmq.DEALER, server.endpoints.commands)
    for request_id in (b"first", b"first", b"second", b"third"):
        peer.send_multipart([request_id, b""])
    assert server.receive(peer) == [b"third", b'"at once"']
    futures[0].set_result("late")
    futures[1].set_exception(OSError("no share"))
    assert server.receive(peer) == [b"first", b'"late"']
    assert b"could not do it: no share" in server.receive(peer)[1]
