"""Identifies this exact version of the analysis code, on which measured values depend."""

from functools import cache
from importlib.metadata import version
from pathlib import Path

from surfgrade.analysis.documents import digest


@cache
def fingerprint() -> str:
    """Return the release and a digest of the analysis code and its recipes.

    Any edit may change a value, whatever the version number says. A cluster's workers are asked for
    this function by name, so every release must keep it here.
    """
    files = (file for file in Path(__file__).parent.rglob("*") if file.suffix in (".py", ".toml"))
    texts = sorted(file.read_text(encoding="utf-8") for file in files)
    return f"surfgrade {version('surfgrade')} ({digest(texts)[:16]})"
