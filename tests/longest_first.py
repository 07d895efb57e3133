"""A pytest plugin for scripts/run_tests: long files start first, so none runs alone at the end."""

import pytest

# Files that mostly compute alternate with those that mostly wait, which keeps both cores busy.
LONGEST = [
    "system/test_manual",
    "system/test_demo",
    "system/test_powder_faults",
    "devices/test_turntable",
    "system/test_lines",
    "station/test_rig",
    "system/test_reconstruction_accuracy",
    "devices/test_camera",
    "system/test_reconstruction",
    "system/test_coating_faults",
    "system/test_dashboard_engineer",
    "system/test_unattended",
    "system/test_dashboard_screens",
    "system/test_mqtt",
    "system/test_stitch",
    "system/test_worker_service",
    "system/test_subscribers",
    "system/test_opcua",
    "system/test_chaos",
    "system/test_remote_worker",
    "system/test_dashboard",
    "system/test_storage",
    "system/test_daemon",
    "system/test_cluster",
    "system/test_systemd",
]
FOLDERS = ["system", "devices", "station", "unit"]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    def place(item):
        folder = item.path.parent.name
        name = f"{folder}/{item.path.stem}"
        return [*LONGEST, name].index(name), [*FOLDERS, folder].index(folder)

    items.sort(key=place)
