"""Take a client of another make, node-opcua, through the OPC UA handshake with certificates.

    npm install --prefix FOLDER node-opcua-client node-opcua-certificate-manager
    python scripts/try_node_opcua.py FOLDER

It needs Node.js and openssl. It was last run with node-opcua 2.182.2.
"""

import argparse
import os
import re
import subprocess
import tempfile
from pathlib import Path

import trial_station

HERE = Path(__file__).resolve().parent


def make_certificate(folder: Path, name: str) -> None:
    """Make NAME.pem and NAME.key by the manual's command."""
    manual = (HERE.parent / "docs/reference/plant.md").read_text(encoding="utf-8")
    (command,) = re.findall(r"(?s)```sh\n(openssl .*?)```", manual)
    command = command.replace("opcua.", f"{name}.").replace("192.0.2.10", "127.0.0.1")
    command = command.replace("dryer1:surfgrade", f"trial:{name}").replace("dryer 1", name)
    subprocess.run(["sh", "-ec", command], cwd=folder, check=True, capture_output=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder that has node_modules")
    modules = parser.parse_args().folder.resolve() / "node_modules"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        opcua = {
            "certificate": "server.pem",
            "private_key": "server.key",
            "trusted": ["plc.pem"],
            "read_only": ["scada.pem"],
        }
        port = trial_station.create(folder, workers=1, opcua=opcua)
        for name in ("server", "plc", "scada", "stranger"):
            make_certificate(folder, name)
        with trial_station.running(folder):
            subprocess.run(
                ["node", HERE / "try_node_opcua.js", f"opc.tcp://127.0.0.1:{port + 4}"],
                cwd=folder,
                env=os.environ | {"NODE_PATH": str(modules), "XDG_CONFIG_HOME": scratch},
                check=True,
                timeout=300,
            )


if __name__ == "__main__":
    main()
