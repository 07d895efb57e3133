"""Sends one message through Apprise.

Apprise's own words can quote an address, and so a password or a token. They are never passed on:
they are only searched for the causes that are listed here.
"""

import logging
import re
from dataclasses import dataclass

import apprise

from surfgrade.analysis.errors import InputError
from surfgrade.daemon.plant.notices.outbox import Message

_TIMEOUT_S = 60
_CAUSES = {
    r"CERTIFICATE_VERIFY_FAILED": "the server's certificate is not trusted",
    r"\[SSL|STARTTLS": "the server does not offer encryption in the way that the address asks for",
    r"Name or service not known|name resolution|Failed to resolve": "the server's name is unknown",
    r"Connection refused": "the server refuses the connection",
    r"unreachable|No route to host": "the network does not reach the server",
    r"timed out": "the server does not answer",
    r"Exception: \(53[045],|error=40[13]\b": "the server does not accept the password or the token",
    r"Sending email to .* failed": "the mail server refuses the sender or a recipient",
    r"error=(\d{3})\b": r"the server answers with the HTTP status \1",
}
_SOME_RECIPIENT_HAS_IT = ("Sent Email to ", "SMTP recipient ")  # the second: others were accepted
# Apprise names a cause only at this level. Those lines must not reach any log.
logging.getLogger("apprise").setLevel(logging.DEBUG)
logging.getLogger("apprise").propagate = False


@dataclass(frozen=True, slots=True)
class Delivery:
    """How sending has ended. A mail that only some recipients got has arrived, and has a fault."""

    has_arrived: bool
    fault: str | None


def service_name(url: str) -> str:
    """The name of the service at an address. Raises InputError if Apprise cannot use it."""
    return str(_service_at(url).service_name)


def deliver(url: str, message: Message) -> Delivery:
    """Try once. This can take a minute."""
    try:
        sender = apprise.Apprise(_service_at(url))
    except InputError as error:
        return Delivery(has_arrived=False, fault=str(error))
    with sender.notify(
        body=message.body,
        title=message.title,
        notify_type=message.level,
        body_format=apprise.NotifyFormat.TEXT,
        timeout=_TIMEOUT_S,
        log_level=logging.DEBUG,
    ) as result:
        if result:
            return Delivery(has_arrived=True, fault=None)
        said = [entry.message for entry in result.logs()]
        if result.timeout_count:
            said.append("timed out")
    has_arrived = any(text.startswith(_SOME_RECIPIENT_HAS_IT) for text in said)
    return Delivery(has_arrived, _cause(said))


def _service_at(url: str) -> apprise.NotifyBase:
    # Without these, a chat would fetch pictures from Apprise's site.
    asset = apprise.AppriseAsset(
        app_id="surfgrade", app_desc="surfgrade", app_url="", image_url_mask="", image_url_logo=""
    )
    service = apprise.Apprise.instantiate(url, asset=asset)
    if service is None and re.match(r"https?://", url):
        service = apprise.Apprise.instantiate(_as_json_webhook(url), asset=asset)
    if service is None or not len(service) or re.search(r"[\x00-\x1f]", url):
        raise InputError(
            "the address cannot be used. Give the https:// address of a webhook, or an Apprise URL "
            "such as mailtos://USER:PASSWORD@mail.example.com?to=qc@example.com"
        )
    return service


def _as_json_webhook(url: str) -> str:
    """Apprise passes on those parameters of a query whose names start with a minus."""
    address, _, query = url.partition("?")
    parameters = "&".join(f"-{each}" for each in query.split("&") if each)
    return address.replace("http", "json", 1) + (f"?{parameters}" if parameters else "")


def _cause(said: list[str]) -> str:
    """The payload is among what Apprise says, and may itself tell of a refused connection."""
    faults = "\n".join(
        text for text in said if re.search(r"\A[^:]*(Exception|[Ff]ailed|timed)", text)
    )
    for pattern, cause in _CAUSES.items():
        if found := re.search(pattern, faults):
            return found.expand(cause)
    return "the server cannot be reached, or does not accept the message"
