import shutil
import subprocess
import sys

import pytest

from harness import ROOT

FOLDERS = ("analysis", "daemon", "drivers", "protocols", "simulators")


def files_in(folder):
    found = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder) for path in found if "__pycache__" not in path.parts}


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_install_holds_every_file_and_runs_outside_the_checkout(tmp_path, route, monkeypatch):
    monkeypatch.setenv("PIP_COMPILE", "false")  # of the build tools too; few modules are run
    source, target = tmp_path / "source", tmp_path / "site"
    litter = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "dist")
    shutil.copytree(ROOT, source, symlinks=True, ignore=litter)

    def run(*command, **options):
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout

    if route == "wheel":
        run(sys.executable, "-m", "build", "--outdir", tmp_path, source)  # by way of an sdist
        (package,) = tmp_path.glob("*.whl")
    else:
        author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
        for words in (["init", "-q"], ["add", "."], [*author, "commit", "-qm", "all"]):
            run("git", *words, cwd=source)
        package = f"git+file://{source}"
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", target, package)
    expected = files_in(source / "src" / "surfgrade")
    expected |= {name / path for name in FOLDERS for path in files_in(source / name)}
    assert files_in(target / "surfgrade") == expected
    alone = {"env": {"PYTHONPATH": str(target)}, "cwd": tmp_path}
    code = "import surfgrade.daemon.station as server; print(server.__file__)"
    assert run(sys.executable, "-c", code, **alone).startswith(bytes(target))
    run(target / "bin" / "surfgrade", "init", "new", "--simulated", **alone)
    assert (tmp_path / "new" / "station.toml").is_file()
