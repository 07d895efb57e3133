"""Run the units under a real systemd, in a container that has no network and keeps nothing.

    sudo .venv/bin/python scripts/try_systemd.py

It needs systemd-nspawn, and a /usr/bin/python3 of the same version as this Python. The container
sees this machine's /usr, this checkout and this Python's packages, all read-only. Further arguments
go to systemd-nspawn. It was last run with systemd 252.
"""

import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
UNIT = """\
[Unit]
Requires=basic.target
Wants=systemd-journald.service
After=basic.target

[Service]
Type=oneshot
ExecStart=/bin/sh /opt/source/scripts/try_systemd.sh
ExecStopPost=systemctl --no-block poweroff
StandardOutput=append:/opt/trial/output.txt
"""


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "trial.service").write_text(UNIT)
        command = [
            *("systemd-nspawn", "--directory=/", "--volatile=yes", "--machine=surfgrade-trial"),
            *("--private-network", "--register=no", "--link-journal=no", "--console=read-only"),
            f"--bind-ro={ROOT}:/opt/source",
            f"--bind-ro={sysconfig.get_path('purelib')}:/opt/packages",
            f"--bind-ro={folder}/trial.service:/etc/systemd/system/trial.service",
            "--bind-ro=/etc/alternatives",
            f"--bind={folder}:/opt/trial",
            *sys.argv[1:],
            *("--boot", "--", "systemd.unit=trial.service", "systemd.firstboot=off"),
            "systemd.show_status=error",
            "systemd.mask=systemd-networkd-wait-online.service",
        ]
        subprocess.run(command, check=True, timeout=900)
        output = (folder / "output.txt").read_text()
    print(output)
    sys.exit(0 if "all steps passed" in output else 1)


if __name__ == "__main__":
    main()
