"""The products that a simulated station starts with. Their limits suit only the simulators.

The simulated rack holds tiles of grades 1 to 10, of which `gloss` passes about 6 and above. The
simulated rig pours heaps of classes 0 to 3, of which `trim` passes 0 and 1.
"""

from pathlib import Path

from surfgrade.daemon.process.clock import timestamp
from surfgrade.daemon.store import products
from surfgrade.daemon.store.database import Database
from surfgrade.protocols.products import Limit, Product

_MAXIMA: dict[tuple[str, str], dict[str, float]] = {
    ("coating", "gloss"): {"WA.Sq": 0.042, "defects.pit_count": 0},
    ("coating", "satin"): {"WA.Sq": 0.085, "defects.pit_count": 0},
    ("powder", "trim"): {"heap.lump_cover_percent": 10, "heap.lumps_over_4mm": 8},
    ("powder", "whole"): {"heap.lump_cover_percent": 20, "heap.lumps_over_4mm": 30},
}


def add_example_products(data: Path) -> None:
    """Store the examples in a new station's data folder."""
    with Database(data) as database, database.transaction():
        for (line, name), maxima in _MAXIMA.items():
            product = Product(
                line=line,
                name=name,
                version=1,
                time=timestamp(),
                by="surfgrade init",
                reason="an example for the simulated devices",
                limits={feature: Limit(max=most) for feature, most in maxima.items()},
            )
            products.add_version(database, product)
