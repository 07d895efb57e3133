"""Who is at the other end of a connection on this computer."""

import grp
import os
import pwd
import socket
from types import SimpleNamespace

import pytest

from surfgrade.daemon.web.local_accounts import account_of, looks_after_station


def test_a_connection_has_its_owner_s_account_only_while_it_is_open():
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        socket.create_connection(server := listener.getsockname()) as connection,
        listener.accept()[0],
    ):
        client = connection.getsockname()
        assert account_of(client, server) == os.geteuid()
        assert account_of(("127.0.0.2", client[1]), server) is None
        connection.close()
        assert account_of(client, server) is None


@pytest.mark.parametrize(
    ("group", "expected"), [("surfgrade", {0, 900, 1001}), ("users", {0, 900})]
)
def test_root_the_station_s_account_and_its_own_group_look_after_it(monkeypatch, group, expected):
    names = {900: "surfgrade", 1001: "ada", 1002: "kiosk"}
    its_group = SimpleNamespace(gr_name=group, gr_mem=["ada"])
    monkeypatch.setattr(os, "geteuid", lambda: 900)
    monkeypatch.setattr(pwd, "getpwuid", lambda number: SimpleNamespace(pw_name=names[number]))
    monkeypatch.setattr(grp, "getgrgid", lambda _: its_group)
    assert set(filter(looks_after_station, [None, 0, 900, 1001, 1002, 1003])) == expected
