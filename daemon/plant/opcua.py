"""The OPC UA link: results, status and alarms as variables, and a trigger for a PLC.

What a client writes is stored before it takes effect. So after a restart, a request that is still
held neither triggers again nor is forgotten, and the product is still the one that was written.
"""

import asyncio
import contextlib
import math
import os
import signal
import socket
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from asyncua.ua.status_codes import StatusCodes
from msgspec import UNSET

from surfgrade.analysis.documents import save_json
from surfgrade.analysis.errors import InputError, naming_file
from surfgrade.daemon.client.client import Client
from surfgrade.daemon.config.certificates import Certificates
from surfgrade.daemon.config.child import as_child
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.plant import variables
from surfgrade.daemon.plant.following import ANSWER_S, StationContact, follow, load_state
from surfgrade.daemon.plant.handshake import Handshake, Names
from surfgrade.daemon.plant.latest import LatestResults
from surfgrade.daemon.plant.opcua_state import LinkState
from surfgrade.daemon.plant.ua_server import UaServer
from surfgrade.daemon.plant.variables import NAME_FIELDS, Value
from surfgrade.daemon.process.link import NoAnswer, StationError
from surfgrade.daemon.store.archive import flush
from surfgrade.daemon.store.records import last_taken
from surfgrade.protocols.commands import Label
from surfgrade.protocols.events import Event, Line

_POLL_S = 0.5
_KEPT_CHARACTERS = 1000  # of a name: enough for it to be refused as too long


class OpcuaLink:
    """Connects the OPC UA server to the station. Its state changes only on the asyncio loop."""

    def __init__(self, config: Config, client: Client) -> None:
        settings = config.opcua
        assert settings
        self._config = config
        self._station = StationContact(client, "opcua")
        self._host = settings.host
        self._port = settings.port or config.endpoints.opcua_port
        self._certificates: Certificates | None = settings.load_certificates()
        self._value_names = {
            line: variables.process_values(line, each.opcua_values)
            for line, each in config.lines.items()
        }
        self._value_inputs = [name for names in self._value_names.values() for name in names]
        inputs = variables.inputs(config.lines).union(self._value_inputs)
        self._server = UaServer(config.name, self._certificates, inputs, self._on_write)
        self._file = Path(config.data, "opcua.json")
        self._saved = load_state(self._file, LinkState)
        state = self._saved.for_lines(config.lines).caught_up(client)
        self._latest = LatestResults(last_taken(Path(config.data), config.lines))
        self._state = state.with_latest(self._latest)
        self._tasks = asyncio.TaskGroup()
        self._open_triggers: set[asyncio.Task[None]] = set()

    async def run(self) -> None:
        """Serve until the process is ended."""
        loop = asyncio.get_running_loop()
        loop.add_signal_handler(signal.SIGTERM, os._exit, 0)  # on the loop, so never during a save

        def take(event: Event) -> None:
            asyncio.run_coroutine_threadsafe(self._on_event(event), loop).result()

        status_values = variables.of_status(self._config.lines, self._station.status(), beats=0)
        no_readings: dict[str, Value] = dict.fromkeys(self._value_inputs, math.nan)
        await self._server.build(self._handshake_values() | status_values | no_readings)
        follow(self._config, self._state.place, take)
        while reason := _why_cannot_listen(self._host, self._port):
            await asyncio.to_thread(self._station.set_alarm, reason)
            await asyncio.sleep(_POLL_S)
        async with self._tasks:
            await self._server.start(self._host, self._port)
            await self._keep_polling()

    async def _keep_polling(self) -> None:
        beats = 0
        while True:
            await asyncio.to_thread(self._station.set_alarm, self._save_and_check())
            before = self._state
            status = await asyncio.to_thread(self._station.status)
            if status:
                beats += 1
                await self._show(self._state.without_lost_samples(status, before))
            await self._server.show(variables.of_status(self._config.lines, status, beats))
            await asyncio.sleep(_POLL_S)

    def _save_and_check(self) -> str | None:
        """Returns the reason for the link's alarm, if there is one."""
        try:
            self._save(self._state)
        except InputError as error:
            return f"cannot store the OPC UA handshake: {error}"
        return self._certificates.expiry_warning(datetime.now(UTC)) if self._certificates else None

    async def _on_event(self, event: Event) -> None:
        while self._open_triggers:  # an event can arrive before the answer to its trigger
            await asyncio.wait(self._open_triggers)
        self._latest.note(event)
        await self._show(self._state.after(event).with_latest(self._latest))

    async def _on_write(self, values: dict[str, Value], writer: str) -> int:
        """Returns the Write's status code. By then the variables show its effect."""
        if any(".Current." in name or name in self._value_inputs for name in values):
            try:
                await asyncio.to_thread(self._tell_station, values, writer)
            except NoAnswer:
                return StatusCodes.BadResourceUnavailable
            except StationError:
                return StatusCodes.BadInvalidArgument
            await self._server.show(
                {name: value for name, value in values.items() if name.count(".") > 1}
            )
        before = self._state
        state = before
        for line, handshake in before.lines.items():
            written = _after_write(handshake, variables.folder_of(line), values)
            if not written:
                return StatusCodes.BadInvalidState
            state = state.with_handshake(line, written)
        if state == before:
            return StatusCodes.Good
        try:
            self._save(state)
        except InputError:
            return StatusCodes.BadResourceUnavailable
        await self._show(state)
        for line, handshake in state.lines.items():
            if handshake.rises != before.lines[line].rises:
                task = self._tasks.create_task(self._trigger(line, handshake, writer))
                self._open_triggers.add(task)
                task.add_done_callback(self._open_triggers.discard)
        return StatusCodes.Good

    def _tell_station(self, values: dict[str, Value], writer: str) -> None:
        """Pass on a changeover and process values, before any request in the same Write."""
        with self._client_for(writer) as client:
            for line, names in self._value_names.items():
                _change_over(client, line, values)
                readings = {
                    name: _reading(values[key]) for key, name in names.items() if key in values
                }
                if readings:
                    client.send_readings(line, readings)

    def _client_for(self, writer: str) -> Client:
        return Client(self._config, timeout_s=ANSWER_S, by=f"opcua: {writer}"[:200])

    async def _trigger(self, line: Line, raised: Handshake, writer: str) -> None:
        answer = await asyncio.to_thread(self._send_trigger, line, raised, writer)
        await self._show(self._state.with_handshake(line, self._state.lines[line].answered(answer)))
        with contextlib.suppress(InputError):  # the next poll tries again, and raises the alarm
            self._save(self._state)

    def _send_trigger(self, line: Line, raised: Handshake, writer: str) -> Handshake:
        names = raised.names
        if reason := _why_names_are_bad(names):
            return raised.ended("refused", reason)
        try:
            with self._client_for(writer) as client:
                ticket = client.trigger(
                    line,
                    sample_id=names.sample_id or None,
                    lot=names.lot or None,
                    product=names.product or None,
                )
        except NoAnswer:
            return raised.unconfirmed()
        except StationError as error:
            return raised.ended("refused", str(error))
        return raised.accepted(ticket.acquisition)

    def _save(self, state: LinkState) -> None:
        if state != self._saved:
            save_json(self._file, state)
            with naming_file(self._file):  # or a power cut could bring an earlier result back
                flush(self._file, self._file.parent)
            self._saved = state

    async def _show(self, state: LinkState) -> None:
        if state is not self._state:
            self._state = state
            await self._server.show(self._handshake_values())

    def _handshake_values(self) -> dict[str, Value]:
        values = {}
        for line, handshake in self._state.lines.items():
            values.update(variables.of_handshake(line, handshake))
        return values


def _change_over(client: Client, line: Line, values: dict[str, Value]) -> None:
    """A PLC may write the same names in every cycle. Only a change is sent, and so recorded."""
    keys = [f"{variables.folder_of(line)}.Current.{name}" for name in ("Lot", "Product")]
    if not any(key in values for key in keys):
        return
    now = client.status().lines[line]
    before = [now.lot or "", now.product or ""]
    lot, product = (_storable(values.get(key, old)) for key, old in zip(keys, before, strict=True))
    if reason := _why_names_are_bad(Names(lot=lot, product=product)):
        raise StationError(reason)
    if [lot.strip(), product or before[1]] != before:
        client.changeover(line, lot or None, product or UNSET)


def _reading(value: Value) -> float | None:
    return value if isinstance(value, float) and math.isfinite(value) else None


def _after_write(handshake: Handshake, folder: str, values: dict[str, Value]) -> Handshake | None:
    names = {
        field: _storable(values[f"{folder}.{variable}"])
        for variable, field in NAME_FIELDS.items()
        if f"{folder}.{variable}" in values
    }
    request = values.get(f"{folder}.Request")
    return handshake.written(names, None if request is None else bool(request))


def _storable(name: Value) -> str:
    """A bad name is stored, and refused at the trigger. Otherwise the old name would be used."""
    return str(name)[:_KEPT_CHARACTERS].encode(errors="surrogateescape").decode(errors="replace")


def _why_names_are_bad(names: Names) -> str | None:
    for variable, field in NAME_FIELDS.items():
        text = getattr(names, field)
        if "\N{REPLACEMENT CHARACTER}" in text:
            return f"{variable} must be sent as UTF-8"
        try:
            msgspec.convert(text or None, Label | None)
        except msgspec.ValidationError:
            return f"{variable} must be at most 200 characters, with no control character"
    return None


def _why_cannot_listen(host: str, port: int) -> str | None:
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
