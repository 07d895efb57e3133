"""A station's samples that have a process value, as examples for a model of that quantity."""

import logging
from itertools import islice
from pathlib import Path

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.grading.examples import Example, TableOptions
from surfgrade.analysis.recipes import Recipe, load_recipe
from surfgrade.analysis.tables.entries import VALUE_PREFIX
from surfgrade.daemon.config.station import Config, load_own_config
from surfgrade.daemon.products.catalogue import recipe_of
from surfgrade.daemon.products.grader import measurement_of
from surfgrade.daemon.store import products
from surfgrade.daemon.store.export_rows import Selection
from surfgrade.daemon.store.measured import MeasuredSample, samples_with_value, value_names
from surfgrade.daemon.store.queries import folded
from surfgrade.protocols.products import value_name

MOST_EXAMPLES = 20_000
_log = logging.getLogger(__name__)


def station_recipe(config: Config, line: str, product: str | None) -> Recipe:
    """The recipe by which the station measures a product now."""
    if problem := config.unknown_line(line):
        raise InputError(f"{problem}; give --recipe")
    stored = products.read_in_force(Path(config.data), line, product)
    return (recipe_of(stored) if stored else None) or load_recipe(config.lines[line].recipe)


def quantity_examples(
    config_file: Path, options: TableOptions, recipe: Recipe | None
) -> tuple[list[Example], Recipe]:
    """The stored features are used, so a sample's raw files are not needed.

    Samples that share their lot's value count as one specimen, since it is one measurement.
    """
    config = load_own_config(config_file)
    name = value_name(options.quantity or "").removeprefix(VALUE_PREFIX)
    only = Selection(line=options.line, product=options.product)
    samples = _with_value(Path(config.data), only, name)
    first = samples[0].event
    recipe = recipe or station_recipe(config, first.line, first.product)
    if not any(each.event.recipe_digest == recipe.digest for each in samples):
        recipe = recipe.at_version(1)  # meshes, or photos that an old model's line has measured
    examples = []
    for sample in samples:
        event = sample.event
        if event.recipe_digest == recipe.digest and not event.unsound:
            is_shared = name in sample.lot_values
            example = Example(
                measurement=measurement_of(event),
                grade=sample.values[name],
                specimen=f"lot {event.lot}" if is_shared else event.sample_id.casefold(),
                sample=event.sample_id,
                product=event.product,
            )
            examples.append(example)
    if left_out := len(samples) - len(examples):
        why = (
            f"unsound, or not measured by recipe {recipe.name} at version {recipe.version} "
            "(`surfgrade regrade` measures again)"
        )
        _log.warning("%s: left out %d samples: %s", config_file, left_out, why)
    return examples, recipe


def _with_value(data: Path, only: Selection, name: str) -> list[MeasuredSample]:
    """In the order of sampling."""
    newest_first = samples_with_value(data, only, name)
    samples = list(islice(newest_first, MOST_EXAMPLES))[::-1]
    if next(newest_first, None):
        _log.warning("only the last %d samples with a value of %s are used", MOST_EXAMPLES, name)
    if not samples:
        known = ", ".join(value_names(data)) or "none"
        raise InputError(
            f"has no measured sample with a value of {name}; their values are: {known}. "
            "See `surfgrade import-table`"
        )
    lines = sorted({each.event.line for each in samples})
    if len(lines) > 1:
        raise InputError(f"has values of {name} on lines {', '.join(lines)}: choose with --line")
    if len({folded(each.event.product) for each in samples} - {None}) > 1:
        raise InputError(f"has values of {name} for several products: choose with --product")
    return samples
