"""`surfgrade products`: what a station's lines measure and accept."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer
from msgspec import UNSET, UnsetType

from surfgrade.analysis.errors import InputError
from surfgrade.cli.options import named_numbers
from surfgrade.cli.output import Json, aligned, emit, say
from surfgrade.cli.station import DEFAULT_CONFIG, ConfigFile, user_name
from surfgrade.lazy import lazy_module
from surfgrade.protocols.products import Product

if TYPE_CHECKING:
    from surfgrade.analysis.quality import limits as specs
    from surfgrade.analysis.quality import wording
    from surfgrade.daemon.client import client as clients
else:
    specs = lazy_module("surfgrade.analysis.quality.limits")
    wording = lazy_module("surfgrade.analysis.quality.wording")
    clients = lazy_module("surfgrade.daemon.client.client")

products = typer.Typer(no_args_is_help=True, help="Add, change and roll back products.")
Name = Annotated[str, typer.Argument(help="The product's name.")]
Line = Annotated[
    str | None,
    typer.Option(help="Its line. [default: the only line, or the only one that has the product]"),
]
Reason = Annotated[str, typer.Option(help="Why, for the record.")]
_ANSWER_S = 60


@products.command("list")
def list_products(config: ConfigFile = DEFAULT_CONFIG, as_json: Json = False) -> None:
    """Show the version in force of each stored product."""
    with clients.Client(config) as client:
        found = client.products.all()
    if found or as_json:
        _show(found, as_json)
    else:
        say("the station has no stored products: add one with `surfgrade products set`")


@products.command()
def history(
    name: Name, line: Line = None, config: ConfigFile = DEFAULT_CONFIG, as_json: Json = False
) -> None:
    """Show every version of a product, with who changed it, when and why."""
    with clients.Client(config) as client:
        found = client.products.history(line, name)
    if not found:
        raise InputError(f"there is no stored product {name}: see `surfgrade products list`")
    _show(found, as_json)


@products.command("set")
def set_product(
    name: Name,
    reason: Reason,
    line: Line = None,
    least: Annotated[
        list[str] | None,
        typer.Option("--min", metavar="FEATURE=NUMBER", help="A lower limit, such as score=6.5."),
    ] = None,
    most: Annotated[
        list[str] | None,
        typer.Option("--max", metavar="FEATURE=NUMBER", help="An upper limit, such as WB.Sq=0.1."),
    ] = None,
    no_limit: Annotated[
        list[str] | None, typer.Option(metavar="FEATURE", help="Remove the limits on this feature.")
    ] = None,
    spec: Annotated[
        Path | None, typer.Option(help="A spec.toml, whose limits replace all earlier ones.")
    ] = None,
    model: Annotated[
        Path | None, typer.Option(help="A model's file. The station keeps a copy of it.")
    ] = None,
    no_model: Annotated[bool, typer.Option("--no-model", help="Remove the model.")] = False,
    recipe: Annotated[
        str | None,
        typer.Option(help="A built-in recipe or a TOML file. [default: the model's or the line's]"),
    ] = None,
    config: ConfigFile = DEFAULT_CONFIG,
    as_json: Json = False,
) -> None:
    """Add a product, or change it. What is not given stays as it is."""
    if model and no_model:
        raise InputError("give either --model or --no-model")
    new_model: Path | UnsetType | None = None if no_model else model or UNSET
    with clients.Client(config, timeout_s=_ANSWER_S, by=user_name()) as client:
        line = _line_of(client, name, line)
        earlier = client.products.history(line, name)
        limits = specs.load_spec(spec) if spec else _spec_of(earlier[-1] if earlier else None)
        ends = {"min": named_numbers("--min", least), "max": named_numbers("--max", most)}
        product = client.products.set(
            line,
            name,
            reason=reason,
            limits=_changed(limits, ends, no_limit or []),
            model=new_model,
            recipe=recipe,
            after_version=len(earlier),
        )
    _show([product], as_json)


@products.command()
def roll_back(
    name: Name,
    reason: Reason,
    line: Line = None,
    to: Annotated[
        int | None, typer.Option(help="The version. [default: the one before the last]")
    ] = None,
    config: ConfigFile = DEFAULT_CONFIG,
    as_json: Json = False,
) -> None:
    """Put an earlier version of a product in force again, as a new version."""
    with clients.Client(config, timeout_s=_ANSWER_S, by=user_name()) as client:
        line = _line_of(client, name, line)
        _show([client.products.roll_back(line, name, reason=reason, version=to)], as_json)


@products.command()
def retire(
    name: Name,
    reason: Reason,
    line: Line = None,
    config: ConfigFile = DEFAULT_CONFIG,
    as_json: Json = False,
) -> None:
    """Refuse new samples of a product. Its history and its samples stay."""
    with clients.Client(config, timeout_s=_ANSWER_S, by=user_name()) as client:
        _show([client.products.retire(_line_of(client, name, line), name, reason=reason)], as_json)


def _line_of(client: "clients.Client", name: str, line: str | None) -> str:
    if line:
        return line
    having = {each.line for each in client.products.history(None, name)}
    lines = sorted(having or client.status().lines)
    if len(lines) > 1:
        raise InputError(f"name the product's line with --line: {' or '.join(lines)}")
    return lines[0]


def _spec_of(product: Product | None) -> "specs.Spec":
    document = {"limits": product.limits, "good": product.good} if product else {}
    return msgspec.convert(msgspec.to_builtins(document), specs.Spec)


def _changed(
    spec: "specs.Spec", ends: dict[str, dict[str, float]], removed: list[str]
) -> "specs.Spec":
    limits = msgspec.to_builtins(spec.limits)
    for feature in removed:
        if limits.pop(feature, None) is None:
            raise InputError(f"--no-limit {feature}: the product has no such limit")
    for end, numbers in ends.items():
        for feature, number in numbers.items():
            limits.setdefault(feature, {})[end] = number
    return msgspec.structs.replace(specs.spec_of(limits), good=spec.good)


def _show(found: list[Product], as_json: bool) -> None:
    if as_json:
        for product in found:
            emit(product)
    else:
        say("\n\n".join(map(_described, found)))


def _recipe_in_words(product: Product) -> str:
    if not product.recipe:
        return "the line's"
    name = str(product.recipe.get("name", "its own"))
    if "heap" in product.recipe and "version" not in product.recipe:
        return f"{name}, version 1, which measures photos by the old method"
    return name


def _described(product: Product) -> str:
    who = product.by or "nobody named"
    if product.key:
        who += f" (key {product.key})"
    rows = [
        ("  changed", f"{product.time[:19]}Z by {who}: {product.reason}"),
        ("  recipe", _recipe_in_words(product)),
        ("  model", product.model[:12] if product.model else "none of its own"),
    ]
    for feature, limit in _spec_of(product).limits.items():
        rows.append(("  limit", f"{feature}: {wording.describe_limit(feature, limit)}"))
    rows += [("  errors", sentence) for sentence in product.error_rates]
    if product.good and (rate := product.good.get("false_reject_rate")):
        rows.append(("  errors", f"The limits were proposed to reject {rate:.2%} of good samples."))
    retired = ", retired" if product.retired else ""
    title = f"{product.name} on line {product.line}, version {product.version}{retired}"
    return f"{title}\n{aligned(rows)}"
