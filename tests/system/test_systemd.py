"""docs/how-to/install.md under a temporary root, and the units that it leaves there.

No systemd runs here. What would change this machine is replaced by the shell functions below.
"""

import json
import os
import re
import shlex
import shutil
import socket
import stat
import subprocess
import sys
from collections import defaultdict
from contextlib import contextmanager

import psutil
import pytest

from harness import ROOT, free_ports, until
from plant_peers import example
from specimens import rough, zygo_dat
from surfgrade import Client
from surfgrade.daemon.store.database import reading

pytestmark = pytest.mark.skipif(
    not shutil.which("systemd-analyze") or os.geteuid(), reason="needs systemd's tools, and root"
)
UNITS = ["surfgrade.service", "surfgrade-worker@1.service"]
STAND_INS = f"""
apt-get() {{ :; }}
python3() {{ mkdir -p "$3"; }}
pip() {{
    {sys.executable} -m pip "$@" -q --no-deps --ignore-installed --prefix "$DESTDIR/opt/surfgrade"
}}
runuser() {{ shift 3; "$@"; }}
install() {{ shift 2; command install "$@"; }}
systemctl() {{ command systemctl --root="$DESTDIR" "$1" "${{@:3}}"; }}
"""


def within(root, text):
    return re.sub(r"(?<![\w/])/(opt|var|etc)/", rf"{root}/\1/", text)


def follow_manual(root, holding, folder, **changes):
    commands = example("how-to/install.md", "sh", holding).replace("/opt/surfgrade/bin/pip", "pip")
    for old, new in changes.items():
        commands = commands.replace(old, new)
    script, variables = STAND_INS + within(root, commands), os.environ | {"DESTDIR": str(root)}
    subprocess.run(["bash", "-ec", script], cwd=folder, env=variables, check=True)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root, source = tmp_path_factory.mktemp("root"), tmp_path_factory.mktemp("checkout")
    litter = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "tests")
    shutil.copytree(ROOT, source, symlinks=True, ignore=litter, dirs_exist_ok=True)
    follow_manual(root, "apt-get", source)
    follow_manual(root, "init", root, **{"init .": f"init . --port {free_ports()}"})
    home = root / "var/lib/surfgrade"
    text = (home / "station.toml").read_text().replace("# workers = 2", "workers = 0")
    text = text.replace("# settle_s = 2", "settle_s = 0.2")
    (home / "station.toml").write_text(f'{text}\n[network]\nlisten = "127.0.0.1"\n')
    for step in ("keys issue", "worker@2"):
        follow_manual(root, step, home)
    return root


def settings(root, unit):
    path, found = root / "etc/systemd/system" / unit.replace("@1", "@"), defaultdict(list)
    for file in (path, *path.parent.glob(f"{path.name}.d/*.conf")):
        for key, value in re.findall(r"(?m)^(\w+)=(.*)", file.read_text()):
            found[key] += shlex.split(within(root, value))
    return found


def analyze(root, *words):
    command = ["systemd-analyze", f"--root={root}", *words]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.mark.parametrize("unit", UNITS)
def test_systemd_accepts_the_unit_and_finds_it_hardened(root, unit):
    analyze(root, "verify", "--recursive-errors=no", unit)
    analyze(root, "security", "--offline=true", "--threshold=25", unit)
    assert (root / "etc/systemd/system/multi-user.target.wants" / unit).is_symlink()


def test_the_sandbox_leaves_open_what_a_station_needs(root):
    report = json.loads(analyze(root, "security", "--offline=true", "--json=short", UNITS[0]))
    closed = {row["name"] for row in report if row["set"]}
    needed = {"PrivateDevices=", "PrivateNetwork=", "MemoryDenyWriteExecute=", "ProcSubset="}
    needed |= {"RestrictAddressFamilies=~AF_NETLINK", "SystemCallFilter=~@resources"}
    assert needed <= {row["name"] for row in report} - closed
    assert {"User=/DynamicUser=", "ProtectSystem=", "NoNewPrivileges="} <= closed
    (devices,) = (row["description"] for row in report if row["name"] == "DeviceAllow=")
    assert all(f"char-{kind}:rw" in devices for kind in ("ttyACM", "ttyUSB", "usb_device"))


def test_the_worker_for_realitycapture_can_see_the_gpu(root):
    unit = "surfgrade-realitycapture.service"
    analyze(root, "verify", "--recursive-errors=no", unit)
    given = settings(root, unit)
    assert "char-nvidia*" in given["DeviceAllow"]
    assert not given["PrivateDevices"]


def test_the_user_owns_its_folder_and_may_use_serial_ports(root):
    (user,) = (row.split(":") for row in (root / "etc/passwd").read_text().splitlines())
    assert (user[0], user[5], user[6]) == ("surfgrade", "/var/lib/surfgrade", "/usr/sbin/nologin")
    assert re.search(r"(?m)^dialout:.*:surfgrade$", (root / "etc/group").read_text())
    home = (root / "var/lib/surfgrade").stat()
    assert (home.st_uid, stat.S_IMODE(home.st_mode)) == (int(user[2]), 0o750)


@pytest.mark.skipif(not shutil.which("udevadm"), reason="no udevadm")
def test_udev_keeps_a_nikon_from_the_desktop_and_a_turntable_from_modemmanager(root, tmp_path):
    """The real udevadm, shut in a folder with made-up devices and a stand-in for gphoto2's rule."""
    shutil.copytree(root / "etc", tmp_path / "etc", symlinks=True)
    program = shutil.which("udevadm")
    libraries = re.findall(r"/\S+", subprocess.check_output(["ldd", program], text=True))
    subprocess.run(["cp", "--parents", "-L", program, *libraries, tmp_path], check=True)
    (tmp_path / "etc/udev/rules.d/60-gphoto.rules").write_text('ENV{ID_GPHOTO2}="1"\n')

    def plug(vendor, interface="070102"):  # a printer
        device = tmp_path / "sys/devices" / vendor
        (device / "power").mkdir(parents=True)
        (device / "subsystem").symlink_to("../../bus/usb")
        (device / "idVendor").write_text(vendor)
        (device / "uevent").write_text("MAJOR=189\nMINOR=1\nDEVNAME=usb\nDEVTYPE=usb_device\n")
        with (device / "uevent").open("a") as uevent:
            uevent.write(f"ID_USB_INTERFACES=:{interface}:\n")
        command = ["chroot", tmp_path, program, "test", f"/sys/devices/{vendor}"]
        variables = os.environ | {"SYSTEMD_DEVICE_VERIFY_SYSFS": "0"}
        return subprocess.check_output(command, env=variables, stderr=subprocess.STDOUT, text=True)

    nikon, arduino, canon = map(plug, ("04b0", "2341", "04a9"))
    group = (root / "var/lib/surfgrade").stat().st_gid
    assert re.search(rf"GROUP.*\b{group}\b", nikon)
    assert ("ID_GPHOTO2=1" in nikon, "ID_GPHOTO2=1" in canon) == (False, True)
    assert re.search(rf"GROUP.*\b{group}\b", plug("054c", interface="060101"))  # a Sony camera
    assert ["ID_MM_DEVICE_IGNORE=1" in each for each in (arduino, canon)] == [True, False]


def test_the_manual_installs_the_libraries_that_setup_does():
    (needed,) = re.findall(r"for package in (.*?);", (ROOT / "scripts" / "setup").read_text())
    assert set(needed.split()) <= set(example("how-to/install.md", "sh", "apt-get").split())


def test_an_upgrade_keeps_the_station_and_the_sites_changes(root):
    change = root / "etc/systemd/system/surfgrade.service.d/override.conf"
    change.write_text(example("how-to/install.md", "ini", "ReadWritePaths"))
    kept = {path: path.read_text() for path in (change, root / "var/lib/surfgrade/station.toml")}
    (unit := root / "etc/systemd/system/surfgrade.service").write_text("of an earlier release")
    # No systemd runs to be asked, and the package is installed already.
    follow_manual(root, "--upgrade", root, systemctl=": systemctl", pip=": pip")
    assert kept == {path: path.read_text() for path in kept}
    assert unit.read_text() == (ROOT / "systemd" / unit.name).read_text()
    analyze(root, "verify", "--recursive-errors=no", unit.name)


@contextmanager
def started(root, unit):
    """As systemd would, but for the user and the sandbox. Gives it, and a way to await its news."""
    given, address = settings(root, unit), f"surfgrade-test-{os.getpid()}-{unit}"
    assert (given["Type"], given["KillMode"]) == (["notify"], ["mixed"])
    variables = dict(pair.split("=") for pair in given["Environment"])
    variables |= {
        "NOTIFY_SOCKET": f"@{address}",
        "WATCHDOG_USEC": f"{given['WatchdogSec'][0]}000000",
    }
    (root / "var/tmp").mkdir(exist_ok=True)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(f"\0{address}")
        manager.settimeout(90)
        folder = given.get("WorkingDirectory", [root])[0]
        with subprocess.Popen(given["ExecStart"], env=variables, cwd=folder) as process:
            try:
                yield process, lambda news: until(lambda: manager.recv(100) == news)
            finally:
                process.kill()


def test_the_units_commands_report_their_health_and_stop_cleanly_in_mid_capture(root):
    home = root / "var/lib/surfgrade"
    with (
        started(root, UNITS[0]) as (station, from_station),
        started(root, UNITS[1]) as (worker, from_worker),
        Client(home / "station.toml", timeout_s=60) as client,
    ):
        for hear in (from_station, from_worker):
            hear(b"READY=1")
            hear(b"WATCHDOG=1")
        (home / "inbox" / "tile.dat").write_bytes(zygo_dat(rough(0)))
        assert next(client.events(timeout_s=120)).features  # only a worker can measure it

        client.trigger("coating", "cut off")
        until(lambda: client.status().lines["coating"].activity != "idle")
        children = psutil.Process(station.pid).children(recursive=True)
        for process, hear in ((station, from_station), (worker, from_worker)):
            process.terminate()
            hear(b"STOPPING=1")
            assert process.wait(60) == 0
        assert not any(child.is_running() for child in children)
    with reading(home / "data") as database:
        last = json.loads(database.execute("SELECT body FROM events WHERE seq = 2").fetchone()[0])
    assert (last["sample_id"], last["code"]) == ("cut off", "interrupted")
