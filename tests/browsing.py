"""A station's dashboard, as a browser or a program reaches it."""

import asyncio
import base64
import csv
import html
import http.client
import json
import os
import re
import socket
import ssl
from contextlib import closing
from types import SimpleNamespace
from unittest import mock

import httpx
import trustme
from prometheus_client.parser import text_string_to_metric_families

from harness import until
from surfgrade.daemon.config.users import Users
from surfgrade.daemon.web import actions, local_accounts
from surfgrade.daemon.web.app import application
from surfgrade.daemon.web.dashboard import Dashboard
from surfgrade.protocols import commands

# The same engine as Chromium's, without its windows and an emulated GPU: it takes half the time.
CHROMIUM = {
    "executable_path": "/usr/bin/chromium-headless-shell",
    "args": ["--disable-background-networking", "--disable-gpu"],
}


def secure(station, **roles):
    """TLS, and a login for each name, whose password is NAME's password."""
    authority, station.tls = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(station.tls)
    issued = authority.issue_cert("127.0.0.1")
    issued.cert_chain_pems[0].write_to_path(station.folder / "dashboard.crt")
    issued.private_key_pem.write_to_path(station.folder / "dashboard.key")
    station.configure(web={"certificate": "dashboard.crt", "key": "dashboard.key"})
    for name, role in roles.items():
        Users(station.folder / "data").add(name, role, f"{name}'s password")


def serving(station):
    def is_listening():
        with socket.socket() as probe:
            return not probe.connect_ex(("127.0.0.1", station.port + 3))

    station.configure(web={"enabled": True})
    station.start()
    until(is_listening)
    return station


def address(station, path=""):
    return f"http{'s' * hasattr(station, 'tls')}://127.0.0.1:{station.port + 3}/{path}"


def ask(station, path, body=None, user=None, method=None, **headers):
    """Posts the body, if there is one. In headers, _ stands for -."""
    place = "127.0.0.1", station.port + 3
    link = (
        http.client.HTTPSConnection(*place, context=station.tls)
        if hasattr(station, "tls")
        else http.client.HTTPConnection(*place)
    )
    headers = {"Content-Type": "application/json"} | {
        name.replace("_", "-"): value for name, value in headers.items()
    }
    if user:
        login = user if ":" in user else f"{user}:{user}'s password"
        headers["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
    with closing(link):
        sent = json.dumps(body) if isinstance(body, dict) else body
        link.request(method or ("GET" if body is None else "POST"), path, sent, headers)
        answer = link.getresponse()
        text = answer.read().decode()
    is_json = answer.headers["Content-Type"] == "application/json"
    content = json.loads(text) if is_json else text
    return SimpleNamespace(status=answer.status, headers=answer.headers, content=content)


class InProcessDashboard:
    """The dashboard of an `InProcessStation`, with no socket. It is also that station's client."""

    def __init__(self, station):
        self.station = station
        self.account = os.geteuid()  # under which the browser runs
        self.dashboard = Dashboard(station.parts.config)
        self._app = application(self.dashboard)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def close(self):
        self.dashboard.index.close()

    def status(self):
        return self.station.status()

    def trigger(self, line, **fields):
        return self.station.trigger(line, **fields)

    def label(self, *fields):
        self.station.ask(commands.EnterLabel(*fields))

    def ask(self, path, body=None, **options):
        """Posts the body, if there is one."""

        async def request():
            transport = httpx.ASGITransport(self._app)
            async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as link:
                method = options.pop("method", "GET" if body is None else "POST")
                return await link.request(method, path, json=body, **options)

        self.dashboard.monitor.poll(self)
        with (
            mock.patch.object(actions, "Client", lambda *_, **__: self),
            mock.patch.object(local_accounts, "account_of", lambda *_: self.account),
        ):
            return asyncio.run(request())

    def json(self, path):
        answer = self.ask(path)
        assert answer.status_code == 200, answer.text
        return answer.json()

    def text(self, path):
        """The words of a page."""
        answer = self.ask(path)
        assert answer.status_code == 200, answer.text
        return " ".join(html.unescape(re.sub("<[^>]*>", " ", answer.text)).split())

    def csv(self, query=""):
        lines = self.ask(f"/api/samples.csv?{query}").content.decode("utf-8-sig").splitlines()
        return list(csv.DictReader(lines))

    def metrics(self):
        return parse_metrics(self.ask("/metrics").text)


def parse_metrics(text):
    return {
        (sample.name.removeprefix("surfgrade_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
