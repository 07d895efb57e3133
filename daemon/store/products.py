"""The versions of products, and each line's current lot and product. Rows are only ever added."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from surfgrade.daemon.store.database import Database, reading
from surfgrade.daemon.store.queries import folded
from surfgrade.protocols.products import Product

_IN_FORCE = """
    SELECT body FROM product_versions WHERE line = ? AND name_key = ? ORDER BY version DESC LIMIT 1
"""
_VERSIONS = (
    "SELECT body FROM product_versions WHERE name_key = ? AND line = coalesce(?, line) "
    "ORDER BY number"
)
_VERSION = "SELECT body FROM product_versions WHERE line = ? AND name_key = ? AND version = ?"
_ALL_IN_FORCE = (
    "SELECT body, max(version) FROM product_versions WHERE line = coalesce(?, line) "
    "GROUP BY line, name_key ORDER BY line, name_key"
)
_products = msgspec.json.Decoder(Product)


@dataclass(frozen=True, slots=True)
class Current:
    """What a line's samples belong to, unless their trigger says otherwise."""

    lot: str | None
    product: str | None


def add_version(database: Database, product: Product) -> None:
    """Store the next version of a product."""
    database.run(
        "INSERT INTO product_versions (line, name_key, version, body) VALUES (?, ?, ?, ?)",
        product.line,
        folded(product.name),
        product.version,
        msgspec.json.encode(product).decode(),
    )


def versions(database: Database, line: str | None, name: str) -> list[Product]:
    """Every version of a product, oldest first. Without a line, on any line."""
    return [_products.decode(row[0]) for row in database.run(_VERSIONS, folded(name), line)]


def read_versions(data: Path, line: str, name: str) -> list[Product]:
    """As `versions`, from another process."""
    with reading(data) as database:
        rows = database.execute(_VERSIONS, [folded(name), line]).fetchall()
    return [_products.decode(row[0]) for row in rows]


def read_version(data: Path, line: str, name: str | None, version: int) -> Product | None:
    """One version of a product, read from another process."""
    with reading(data) as database:
        row = database.execute(_VERSION, [line, folded(name), version]).fetchone()
    return _products.decode(row[0]) if row else None


def in_force(database: Database, line: str, name: str | None) -> Product | None:
    """The last version of a product, also if it is retired."""
    rows = database.run(_IN_FORCE, line, folded(name))
    return _products.decode(rows[0][0]) if rows else None


def read_in_force(data: Path, line: str, name: str | None) -> Product | None:
    """As `in_force`, from another process. The station may be running or not."""
    with reading(data) as database:
        row = database.execute(_IN_FORCE, [line, folded(name)]).fetchone()
    return _products.decode(row[0]) if row else None


def all_in_force(database: Database, line: str | None = None) -> list[Product]:
    """The last version of each product, by line and name."""
    return [_products.decode(row[0]) for row in database.run(_ALL_IN_FORCE, line)]


def read_all_in_force(data: Path) -> list[Product]:
    """As `all_in_force`, from another process."""
    with reading(data) as database:
        return [_products.decode(row[0]) for row in database.execute(_ALL_IN_FORCE, [None])]


def add_changeover(
    database: Database, line: str, current: Current, *, time: str, by: str | None
) -> None:
    """Store a line's new lot and product. A product of None stands for that in station.toml."""
    database.run(
        "INSERT INTO changeovers (time, changed_by, line, lot, product) VALUES (?, ?, ?, ?, ?)",
        time,
        by,
        line,
        current.lot,
        current.product,
    )


def last_changeover(database: Database, line: str) -> Current:
    """What was last given to `add_changeover`."""
    sql = "SELECT lot, product FROM changeovers WHERE line = ? ORDER BY number DESC LIMIT 1"
    rows = database.run(sql, line)
    return Current(*rows[0]) if rows else Current(None, None)
