"""A pytest plugin for scripts/run_tests: long files start first, so none runs alone at the end."""

import pytest

LONGEST = [
    "test_manual",
    "test_demo",
    "test_lines",
    "test_chaos",
    "test_reconstruction",
    "test_reconstruction_accuracy",
    "test_powder_faults",
    "test_daemon",
    "test_stitch",
    "test_coating_faults",
    "test_subscribers",
    "test_cluster",
    "test_mqtt",
    "test_systemd",
    "test_dashboard",
]
FOLDERS = ["system", "devices", "station", "unit"]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    def place(item):
        folder = item.path.parent.name
        name = item.path.stem if folder == "system" else None
        return [*LONGEST, name].index(name), [*FOLDERS, folder].index(folder)

    items.sort(key=place)
