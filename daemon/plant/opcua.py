"""The OPC UA link: results, state and alarms as variables, and a trigger for a PLC.

What a client writes is stored before it takes effect. So after a restart, a request that is still
held neither triggers again nor is forgotten, and the product is still the one that was written.
"""

import asyncio
import contextlib
import os
import signal
import socket
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

import msgspec
from asyncua.ua.status_codes import StatusCodes
from msgspec import Struct, field
from msgspec.structs import replace

from surfgrade.analysis.documents import save_json
from surfgrade.analysis.errors import InputError, blaming
from surfgrade.daemon.client.client import Client
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.plant.certificates import Certificates
from surfgrade.daemon.plant.following import ANSWER_S, Lookout, Place, follow, recall, resume
from surfgrade.daemon.plant.handshake import Handshake, Names
from surfgrade.daemon.plant.ua_server import UaServer
from surfgrade.daemon.plant.variables import INPUTS, LINES, NAMES, Value, of_handshake, of_status
from surfgrade.daemon.process.children import as_child
from surfgrade.daemon.process.link import NoAnswer, StationError
from surfgrade.daemon.store.archive import flush
from surfgrade.protocols.commands import Label
from surfgrade.protocols.events import Event, Line

_LOOK_S = 0.5
_KEPT_CHARACTERS = 1000  # of a name: enough to be refused as too long


class Memory(Struct, frozen=True):
    """data/opcua.json: each line's handshake, as it stood at one place in the log."""

    place: Place = field(default_factory=Place)
    lines: dict[Line, Handshake] = field(default_factory=dict)

    def of(self, line: Line) -> Handshake:
        return self.lines.get(line, Handshake())

    def having(self, line: Line, handshake: Handshake) -> Self:
        return replace(self, lines={**self.lines, line: handshake})

    def after(self, event: Event) -> Self:
        moved = replace(self, place=Place.of(event))
        return moved.having(event.line, self.of(event.line).after(event)) if event.line else moved

    def caught_up(self, client: Client) -> Self:
        """Before any client connects, so that none sees old results go by."""
        memory, place = self._each(Handshake.unconfirmed), resume(client, self.place)
        if place != self.place:  # even a result may then be a backup's, and not this request's
            memory = replace(memory, place=place)._each(Handshake.orphaned)
        if not place.seq:
            memory = memory._each(lambda handshake: replace(handshake, last=None))
        is_idle = not client.status().pending
        for event in client.events(place.seq, follow=False):
            memory = memory.after(event)
        # What still waits at an idle station was triggered after the backup that this log is from.
        return memory._each(lambda h: h.orphaned() if is_idle and h.is_busy else h)

    def _each(self, change: Callable[[Handshake], Handshake]) -> Self:
        return replace(self, lines={line: change(self.of(line)) for line in LINES.values()})


class OpcuaLink:
    def __init__(self, config: Config, client: Client) -> None:
        own = config.opcua
        assert own
        self._config, self._lookout = config, Lookout(client, "opcua")
        self._address = own.host, own.port or config.endpoints.opcua_port
        self._certificates = None
        if own.certificate and own.private_key:
            self._certificates = Certificates(
                own.certificate, own.private_key, own.trusted, own.read_only
            )
        self._server = UaServer(config.name, self._certificates, INPUTS, self._on_write)
        self._file = Path(config.data, "opcua.json")
        self._saved = recall(self._file, Memory)
        self._memory = self._saved.caught_up(client)
        self._tasks = asyncio.TaskGroup()
        self._asking: set[asyncio.Task[None]] = set()

    async def run(self) -> None:
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGTERM, os._exit, 0)  # never in the middle of a save
        await self._server.build(self._values() | of_status(self._lookout.status(), 0))
        follow(
            self._config,
            self._memory.place,
            lambda event: asyncio.run_coroutine_threadsafe(self._on_event(event), loop).result(),
        )
        while trouble := _cannot_listen(*self._address):
            await asyncio.to_thread(self._lookout.report, trouble)
            await asyncio.sleep(_LOOK_S)
        beats = 0
        async with self._tasks:
            await self._server.start(*self._address)
            while True:
                await asyncio.to_thread(self._lookout.report, self._trouble())
                status = await asyncio.to_thread(self._lookout.status)
                beats += status is not None
                await self._server.show(of_status(status, beats))
                await asyncio.sleep(_LOOK_S)

    def _trouble(self) -> str | None:
        try:
            self._save(self._memory)
        except InputError as error:
            return f"cannot store the OPC UA handshake: {error}"
        return self._certificates.notice(datetime.now(UTC)) if self._certificates else None

    async def _on_event(self, event: Event) -> None:
        while self._asking:  # an event may be here before its trigger's answer
            await asyncio.wait(self._asking)
        await self._show(self._memory.after(event))

    async def _on_write(self, values: dict[str, Value], who: str) -> int:
        """It waits for nothing, and the variables have followed before the client is answered."""
        before = memory = self._memory
        for name, line in LINES.items():
            texts = {field: values.get(f"{name}.{key}") for key, field in NAMES.items()}
            names = {field: _storable(text) for field, text in texts.items() if text is not None}
            request = values.get(f"{name}.Request")
            handshake = memory.of(line).written(names, None if request is None else bool(request))
            if not handshake:
                return StatusCodes.BadInvalidState
            memory = memory.having(line, handshake)
        if memory == before:
            return StatusCodes.Good
        try:
            self._save(memory)
        except InputError:
            return StatusCodes.BadResourceUnavailable
        await self._show(memory)
        for line, handshake in memory.lines.items():
            if handshake.rises != before.of(line).rises:
                self._asking.add(task := self._tasks.create_task(self._ask(line, handshake, who)))
                task.add_done_callback(self._asking.discard)
        return StatusCodes.Good

    async def _ask(self, line: Line, raised: Handshake, who: str) -> None:
        answer = await asyncio.to_thread(self._trigger, line, raised, who)
        await self._show(self._memory.having(line, self._memory.of(line).answered(answer)))
        with contextlib.suppress(InputError):  # `_trouble` tries again, and tells
            self._save(self._memory)

    def _trigger(self, line: Line, raised: Handshake, who: str) -> Handshake:
        if objection := _objection(raised.names):
            return raised.ended("refused", objection)
        sample_id, lot, product = (text or None for text in msgspec.structs.astuple(raised.names))
        try:
            with Client(self._config, timeout_s=ANSWER_S, by=f"opcua: {who}"[:200]) as client:
                return raised.accepted(client.trigger(line, sample_id, lot, product).acquisition)
        except NoAnswer:
            return raised.unconfirmed()
        except StationError as error:
            return raised.ended("refused", str(error))

    def _save(self, memory: Memory) -> None:
        if memory != self._saved:
            save_json(self._file, memory)
            with blaming(self._file):  # or a power cut could bring an earlier result back
                flush(self._file, self._file.parent)
            self._saved = memory

    async def _show(self, memory: Memory) -> None:
        self._memory = memory
        await self._server.show(self._values())

    def _values(self) -> dict[str, Value]:
        parts = (of_handshake(name, self._memory.of(line)) for name, line in LINES.items())
        return {name: value for part in parts for name, value in part.items()}


def _storable(name: Value) -> str:
    """A bad name is kept, and refused at the trigger: else that would go ahead with the old one."""
    return str(name)[:_KEPT_CHARACTERS].encode(errors="surrogateescape").decode(errors="replace")


def _objection(names: Names) -> str | None:
    for name, attribute in NAMES.items():
        if "\N{REPLACEMENT CHARACTER}" in (text := getattr(names, attribute)):
            return f"{name} must be sent as UTF-8"
        try:
            msgspec.convert(text or None, Label | None)
        except msgspec.ValidationError:
            return f"{name} must be at most 200 characters, with no control character"
    return None


def _cannot_listen(host: str, port: int) -> str | None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        return f"cannot serve OPC UA on {host}:{port} ({cause}): check opcua.host and opcua.port"
    return None


if __name__ == "__main__":
    station_config, _ = as_child()
    with Client(station_config, timeout_s=ANSWER_S) as station:
        asyncio.run(OpcuaLink(station_config, station).run())
