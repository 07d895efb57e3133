"""An asyncua server that shows values, hands each write to its owner, and allows nothing else.

By default asyncua lets in any certificate, makes whoever is called "admin" an administrator, serves
a channel without security though no endpoint offers one, and gives sessions tokens that can be
guessed, and so taken over. Each of these is closed here.
"""

import logging
import secrets
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import structlog
from asyncua import ua
from asyncua.common.utils import ServiceError
from asyncua.crypto.permission_rules import User, UserRole
from asyncua.crypto.uacrypto import x509_from_der
from asyncua.server.address_space import AddressSpace, AttributeService
from asyncua.server.internal_server import InternalServer
from asyncua.server.internal_session import InternalSession
from asyncua.server.server import Server
from asyncua.server.user_managers import UserManager
from asyncua.ua.attribute_ids import AttributeIds
from asyncua.ua.status_codes import StatusCodes

from surfgrade.daemon.config.certificates import Certificates, is_valid_now
from surfgrade.daemon.plant.variables import Value, variant

NAMESPACE = "urn:surfgrade"
NAMESPACE_INDEX = 2
_POLICIES = [
    ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt,
    ua.SecurityPolicyType.Aes128Sha256RsaOaep_SignAndEncrypt,
    ua.SecurityPolicyType.Aes256Sha256RsaPss_SignAndEncrypt,
]
_MESSAGE_BYTES = 1 << 20
_NOBODY = User()
OnWrite = Callable[[dict[str, Value], str], Awaitable[int]]
log = structlog.get_logger()


class UaServer:
    """Serves variables, of which clients can write only the `inputs`.

    `on_write` gets the values of one Write and the client's name, and returns the status code.
    """

    def __init__(
        self,
        station: str,
        certificates: Certificates | None,
        inputs: Collection[str],
        on_write: OnWrite,
    ) -> None:
        self._station = station
        self._certificates = certificates
        self._inputs = inputs
        self._shown: dict[str, Value] = {}
        core = _InternalServer(_CertificateCheck(certificates))
        core.attribute_service = _WriteService(core.aspace, inputs, self._shown, on_write)
        core.max_connections = 100
        server = Server(core)
        self._server = server
        server.application_type = ua.ApplicationType.Server
        server.product_uri = NAMESPACE
        server.limits.max_message_size = _MESSAGE_BYTES
        server.set_server_name(f"surfgrade {station}")
        server.set_identity_tokens([ua.AnonymousIdentityToken])
        server.set_security_policy(
            _POLICIES if certificates else [ua.SecurityPolicyType.NoSecurity]
        )
        if certificates:
            core.certificate = certificates.own
            core.private_key = certificates.key
        logging.getLogger("asyncua").addHandler(_LogAdapter(logging.ERROR))

    async def build(self, values: Mapping[str, Value]) -> None:
        """Create the variables with their first values. Each dot in a name starts a folder."""
        server = self._server
        own = self._certificates
        await server.init()
        await server.set_application_uri(own.application_uri if own else f"{NAMESPACE}:station")
        await server.set_build_info(
            NAMESPACE, "surfgrade", "surfgrade", version("surfgrade"), "", datetime.now(UTC)
        )
        await server.register_namespace(NAMESPACE)
        parents = {"": server.nodes.objects}
        for name, value in {"Station.Name": self._station, **values}.items():
            parent = ""
            for part in name.split("."):
                path = f"{parent}.{part}".lstrip(".")
                naming = _node_id(path), ua.QualifiedName(part, NAMESPACE_INDEX)
                if path == name:
                    variable = await parents[parent].add_variable(*naming, variant(value))
                    await variable.set_writable(name in self._inputs)
                elif path not in parents:
                    parents[path] = await parents[parent].add_object(*naming)
                parent = path
        self._shown.update(values)

    async def start(self, host: str, port: int) -> None:
        """Begin to accept clients."""
        address = f"[{host}]" if ":" in host else host
        self._server.set_endpoint(f"opc.tcp://{address}:{port}")
        await self._server.start()

    async def show(self, values: Mapping[str, Value]) -> None:
        """Change variables. No other task runs meanwhile, so a Read never sees half of the change.

        A subscriber is told of falling bits first, and of the rest in the order given.
        """
        now = ua.DateTime.now(UTC)
        for name, value in sorted(values.items(), key=lambda item: item[1] is not False):
            if value is not self._shown[name] and value != self._shown[name]:  # NaN is NaN
                self._shown[name] = value
                stamped = ua.DataValue(variant(value), SourceTimestamp=now, ServerTimestamp=now)
                await self._server.write_attribute_value(_node_id(name), stamped)


def _node_id(name: str) -> ua.NodeId:
    return ua.StringNodeId(ua.String(name), ua.Int16(NAMESPACE_INDEX))


def _codes(numbers: Iterable[int]) -> list[ua.StatusCode]:
    return [ua.StatusCode(ua.UInt32(number)) for number in numbers]


@dataclass
class _TrustedClient(User):
    may_trigger: bool = False


class _CertificateCheck(UserManager):
    def __init__(self, certificates: Certificates | None) -> None:
        self._certificates = certificates

    def get_user(
        self,
        iserver: InternalServer,
        username: str | None = None,
        password: str | None = None,
        certificate: bytes | None = None,
    ) -> User | None:
        """The certificate is the channel's, whose key the client has just proved that it holds."""
        if not self._certificates:
            return _TrustedClient(UserRole.User, "a local client", may_trigger=True)
        given = x509_from_der(certificate)  # type: ignore[no-untyped-call]
        if not given:
            log.warning("OPC UA client refused", reason="it uses no security")
            return None
        peer = self._certificates.peers.get(given)
        if not peer or not is_valid_now(given):
            reason = "is not valid at this date" if peer else "is not in opcua.trusted"
            subject = given.subject.rfc4514_string()
            log.warning("OPC UA client refused", reason=f"its certificate {reason}", client=subject)
            return None
        return _TrustedClient(UserRole.User, peer.name, may_trigger=peer.may_trigger)


class _InternalServer(InternalServer):
    def register_external_session(self, session: InternalSession) -> None:
        session.auth_token = ua.ByteStringNodeId(ua.ByteString(secrets.token_bytes(32)))
        super().register_external_session(session)

    def register_server(self, server: Any, conf: Any = None) -> None:
        """It needs no session, and would let anyone advertise another server in our name."""
        raise ServiceError(StatusCodes.BadServiceUnsupported)


class _WriteService(AttributeService):
    def __init__(
        self,
        space: AddressSpace,
        inputs: Collection[str],
        shown: Mapping[str, Value],
        on_write: OnWrite,
    ) -> None:
        super().__init__(space)
        self._inputs = {_node_id(name): name for name in inputs}
        self._shown = shown
        self._on_write = on_write

    async def write(self, params: ua.WriteParameters, user: User = _NOBODY) -> list[ua.StatusCode]:
        """All or nothing: a request must not go ahead with the previous sample's id."""
        if user.role == UserRole.Admin:  # the server itself
            return await super().write(params, user)
        faults = [self._fault(item, user) for item in params.NodesToWrite]
        if any(faults):
            return _codes(fault or StatusCodes.BadOperationAbandoned for fault in faults)
        names = [self._inputs[item.NodeId] for item in params.NodesToWrite]
        if len(set(names)) < len(names):  # OPC UA promises no order within a Write
            return _codes([StatusCodes.BadInvalidArgument] * len(names))
        written = {}
        for name, item in zip(names, params.NodesToWrite, strict=True):
            value = item.Value.Value.Value
            written[name] = "" if value is None else value  # a null String
        return _codes([await self._on_write(written, user.name or "")] * len(names))

    def _fault(self, item: ua.WriteValue, user: User) -> int | None:
        if item.NodeId not in self._aspace:
            return StatusCodes.BadNodeIdUnknown
        if item.NodeId not in self._inputs or item.AttributeId != AttributeIds.Value:
            return StatusCodes.BadNotWritable
        if not (isinstance(user, _TrustedClient) and user.may_trigger):
            return StatusCodes.BadUserAccessDenied
        if item.IndexRange or not (item.Value.StatusCode or ua.StatusCode()).is_good():
            return StatusCodes.BadWriteNotSupported
        given = item.Value.Value
        wanted = variant(self._shown[self._inputs[item.NodeId]])
        if given is None or given.is_array or given.VariantType != wanted.VariantType:
            return StatusCodes.BadTypeMismatch
        return None


class _LogAdapter(logging.Handler):
    """Logs asyncua's errors in one line each. A port scanner would make it print tracebacks."""

    def emit(self, record: logging.LogRecord) -> None:
        cause = f": {record.exc_info[1]!r}" if record.exc_info else ""
        log.warning("OPC UA request failed", reason=f"{record.getMessage()}{cause}"[:300])
