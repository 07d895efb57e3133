"""Users, sessions, the brake on guessing, and configs that would leave the dashboard open."""

import contextlib
import hashlib
import json
import re
import ssl

import pytest
import trustme
from typer.testing import CliRunner

from harness import ROOT
from surfgrade import InputError, StationError
from surfgrade.cli.users import users
from surfgrade.daemon.config.private_files import save_privately
from surfgrade.daemon.config.station import load_config
from surfgrade.daemon.config.users import User, Users
from surfgrade.daemon.config.web import WebConfig
from surfgrade.daemon.web.logins import FREE_GUESSES, UNUSED_S, Logins
from surfgrade.daemon.web.problems import Problem
from surfgrade.daemon.web.tls import renewing_context


def with_quick_users(data, *names, salt=b"salt"):
    digest = hashlib.scrypt(b"right", salt=salt, n=2, r=1, p=1, dklen=32)
    (data / "keys").mkdir(exist_ok=True)
    save_privately(Users(data).path, dict.fromkeys(names, User("watch", salt, digest, (2, 1, 1))))


def test_the_command_keeps_salted_hashes_that_only_the_station_can_read(tmp_path):
    (config := tmp_path / "station.toml").touch()

    def run(*words, typed=None):
        return CliRunner().invoke(users, [*words, "--config", str(config)], input=typed)

    assert "10 to 200 characters" in str(run("add", "a", typed="short\n").exception)
    assert "letters, digits" in str(run("add", "a:b", typed="long enough\n").exception)
    assert run("add", "Shift-A", "--role", "operate", typed="cafe\u0301 au lait\r\n").exit_code == 0
    assert run("add", "wall", typed="café au lait\n").output == "wall may watch\n"
    store = Users(tmp_path / "data")
    first, second = store.all().values()
    assert first.scrypt != second.scrypt
    typed = "café au lait".encode()
    slow = hashlib.scrypt(typed, salt=first.salt, n=32768, r=8, p=3, maxmem=1 << 26, dklen=32)
    assert first.scrypt == slow
    assert [p.stat().st_mode & 0o777 for p in (store.path, store.path.parent)] == [0o600, 0o700]
    assert run("add", "shift-a", typed="a new password\n").output == "shift-a may operate\n"
    assert run("remove", "WALL").exit_code == 0
    assert "no user wall" in str(run("remove", "wall").exception)
    assert json.loads(run("list", "--json").output) == {"name": "shift-a", "role": "operate"}


@pytest.mark.parametrize("name", ["shift-a", "users", "format_version"])
def test_a_list_of_users_without_a_version_opens_and_gets_one_when_it_changes(tmp_path, name):
    with_quick_users(tmp_path, name, "leaver")
    store = Users(tmp_path)
    before = store.all()[name]
    store.remove("leaver")
    assert store.all() == {name: before}
    saved = json.loads(store.path.read_text())
    assert saved["format_version"] == 2
    store.path.write_text(json.dumps(saved | {"format_version": 3}))
    with pytest.raises(StationError, match=r"dashboard-users.json.*format_version"):
        store.remove(name)


def test_a_session_outlasts_a_restart_but_not_its_user_its_password_or_a_week_unused(tmp_path):
    with_quick_users(tmp_path, "a", "b")
    now = [0.0]
    first = Logins(tmp_path, lambda: now[0])
    kept, idle, closed, removed = map(first.open, "aaab")
    first.close(closed)
    assert kept not in "".join(path.read_text() for path in tmp_path.glob("keys/*"))
    logins = Logins(tmp_path, lambda: now[0])
    with_quick_users(tmp_path, "a")
    assert [bool(logins.by_token(t)) for t in (idle, closed, removed, "")] == [1, 0, 0, 0]
    for _ in range(3):
        now[0] += UNUSED_S / 2
        assert logins.by_token(kept).name == "a"
    assert not logins.by_token(idle)
    with_quick_users(tmp_path, "a", salt=b"another")
    assert not logins.by_token(kept)


def test_guessing_is_slowed_by_name_and_by_address(tmp_path):
    with_quick_users(tmp_path, *"abcdefg")
    now = [0.0]
    logins = Logins(tmp_path, lambda: now[0])

    def status(name, password, address):
        try:
            return logins.by_password(name, password, address) and 200
        except Problem as problem:
            return problem.status

    assert status("a", "right", "scraper") == 200
    assert {status("a", "wrong", f"host {n}") for n in range(FREE_GUESSES)} == {401}
    assert [status("A", "right", place) for place in ("new", "scraper")] == [429, 200]
    for name in "bcdef":  # logging in between the guesses does not wipe the slate
        assert [status(name, "wrong", "one"), status("g", "right", "one")] == [401, 200]
    assert status("b", "right", "one") == 429
    answers = []
    for now[0] in range(1, 3601):
        answers.append(status("a", "wrong", "patient"))
    assert answers.count(401) < 20
    now[0] += 300
    assert status("a", "right", "new") == 200


@pytest.mark.parametrize("table", [{"host": "0.0.0.0"}, {"host": "::"}, {"names": ["qc.example"]}])
def test_beyond_loopback_it_needs_tls_and_a_user(tmp_path, table):
    with pytest.raises(StationError, match="needs TLS and a login"):
        WebConfig(**table).check(tmp_path)
    secured = WebConfig(**table, certificate=str(pem := tmp_path / "both.pem"))
    with pytest.raises(StationError, match=r"both\.pem: No such file"):
        secured.check(tmp_path)
    issued = trustme.CA().issue_cert("qc.example")
    issued.cert_chain_pems[0].write_to_path(pem)
    with pytest.raises(StationError, match="with its own key"):
        secured.check(tmp_path)
    issued.private_key_and_cert_chain_pem.write_to_path(pem)
    with pytest.raises(StationError, match="nobody could log in"):
        secured.check(tmp_path)
    with_quick_users(tmp_path, "a")
    secured.check(tmp_path)


def test_the_manual_s_config_and_commands(tmp_path, monkeypatch):
    manual = (ROOT / "docs/reference/dashboard.md").read_text()
    monkeypatch.chdir(tmp_path)
    (config := tmp_path / "station.toml").write_text(re.search("```toml(.*?)```", manual, re.S)[1])
    issued = trustme.CA().issue_cert("qc.example.com")
    issued.cert_chain_pems[0].write_to_path("dashboard.crt")
    issued.private_key_pem.write_to_path("dashboard.key")
    said = []
    for words in re.findall("(?m)^surfgrade users (.*)", manual):
        said.append(CliRunner().invoke(users, words, input="long enough\n").output)
        if words.startswith("add"):
            (web := load_config(config).web).check(tmp_path / "data")
    assert said == ["shift-a may operate\n", "shift-a  operate\n", "shift-a is removed\n"]
    assert web.url(5573) == "https://qc.example.com:5573/"


def test_a_name_is_no_address_to_listen_on(tmp_path):
    (config := tmp_path / "station.toml").write_text('[web]\nhost = "qc.example"')
    with pytest.raises(InputError, match="host must be an IP address"):
        load_config(config)


def test_a_renewed_certificate_is_used_without_a_restart(tmp_path):
    authority, client = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(client)
    client.check_hostname = False
    path = tmp_path / "both.pem"
    authority.issue_cert("old.example").private_key_and_cert_chain_pem.write_to_path(path)
    server = renewing_context(WebConfig(certificate=str(path)))

    def name_served():
        to_server, to_client = ssl.MemoryBIO(), ssl.MemoryBIO()
        browser = client.wrap_bio(to_client, to_server)
        for end in [browser, server.wrap_bio(to_server, to_client, server_side=True)] * 2:
            with contextlib.suppress(ssl.SSLWantReadError):
                end.do_handshake()
        return browser.getpeercert()["subjectAltName"][0][1]

    assert name_served() == "old.example"
    path.write_text("half written")
    assert name_served() == "old.example"
    authority.issue_cert("new.example").private_key_and_cert_chain_pem.write_to_path(path)
    assert name_served() == "new.example"
