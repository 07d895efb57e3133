"""A pytest plugin for scripts/run_tests: long files start first, so none runs alone at the end."""

import pytest

LONGEST = [
    "test_manual",
    "test_demo",
    "test_lines",
    "test_reconstruction_accuracy",
    "test_reconstruction",
    "test_dashboard_engineer",
    "test_dashboard_screens",
    "test_stitch",
    "test_coating_faults",
    "test_powder_faults",
    "test_subscribers",
    "test_chaos",
    "test_dashboard",
    "test_daemon",
    "test_remote_worker",
    "test_cluster",
    "test_storage",
    "test_opcua",
    "test_mqtt",
    "test_systemd",
]
FOLDERS = ["system", "devices", "station", "unit"]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    def place(item):
        folder = item.path.parent.name
        name = item.path.stem if folder == "system" else None
        return [*LONGEST, name].index(name), [*FOLDERS, folder].index(folder)

    items.sort(key=place)
