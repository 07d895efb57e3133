"""Which products a line has, and the recipe, model and limits of each.

A product is either stored, with versions, or only named in station.toml. A stored product that has
no model of its own goes on using the model file that station.toml gives it.
"""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from surfgrade.analysis.quality.limits import Spec
from surfgrade.analysis.recipes import Recipe
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.products.models import (
    LineModels,
    Loaded,
    ModelCopies,
    ModelFile,
    why_unsuitable,
)
from surfgrade.daemon.store import products
from surfgrade.daemon.store.database import Database
from surfgrade.daemon.store.outcomes import ModelFiles
from surfgrade.daemon.store.queries import folded
from surfgrade.protocols.products import Product


@dataclass(frozen=True, slots=True, kw_only=True)
class Rules:
    """What applies at this moment to the samples of one line and product."""

    recipe: Recipe
    model_file: ModelFile | None
    spec: Spec
    version: int | None  # None if the product is not stored

    @property
    def loaded(self) -> Loaded | None:
        """The model, as it was last read."""
        content = self.model_file.content if self.model_file else None
        return content if isinstance(content, Loaded) else None

    @property
    def has_limits(self) -> bool:
        """Whether a sample can pass or fail, by the product's limits or by its model's."""
        return bool(self.spec.limits or (self.loaded and self.loaded.model.has_limits))


class Catalogue:
    """Any thread may call it, except `model_files`. It reads no file."""

    def __init__(self, config: Config, database: Database) -> None:
        self._config = config
        self._database = database
        seen_files = ModelFiles(database)
        self._lines = {name: LineModels(line, seen_files) for name, line in config.lines.items()}
        self.copies = ModelCopies(Path(config.data, "models"), seen_files)

    @property
    def lines(self) -> list[str]:
        """The names of the station's lines."""
        return list(self._lines)

    def rules_for(self, line: str, product: str | None) -> Rules:
        """By the product's last version, or else by station.toml."""
        if stored := products.in_force(self._database, line, product):
            return self.rules_of(stored)
        models = self._lines[line]
        recipe = models.recipe_for(product)
        return Rules(recipe=recipe, model_file=models.file_for(product), spec=Spec(), version=None)

    def rules_of(self, product: Product) -> Rules:
        """By this version of a product, whether or not it is stored yet."""
        recipe = recipe_of(product) or self._lines[product.line].recipe_for(product.name)
        if product.model:
            file: ModelFile | None = self.copies.file(product.model)
        else:
            file = self._configured_file(product, recipe)
        return Rules(recipe=recipe, model_file=file, spec=spec_of(product), version=product.version)

    def model_files(self, line: str) -> list[ModelFile]:
        """All that the line may need for a new sample."""
        in_use = [each for each in products.all_in_force(self._database, line) if not each.retired]
        copies = [self.copies.file(each.model) for each in in_use if each.model]
        return [*self._lines[line].files, *copies]

    def configured_names(self, line: str) -> list[str]:
        """The products that station.toml names for a line."""
        settings = self._config.lines[line]
        return list(dict.fromkeys(filter(None, (settings.product, *settings.models))))

    def refusal(self, line: str, product: str | None) -> str | None:
        """Why the line takes no new sample of this product. A line that lists none takes any."""
        if product is None:
            return None
        stored = products.all_in_force(self._database, line)
        retired = {folded(each.name) for each in stored if each.retired}
        if folded(product) in retired:
            return f"the product {product} is retired: `surfgrade products roll-back` restores it"
        names = [each.name for each in stored if not each.retired]
        if not names and not self._config.lines[line].models:
            return None
        known = {folded(name): name for name in (*self.configured_names(line), *names)}
        if folded(product) in known:
            return None
        listed = ", ".join(name for key, name in known.items() if key not in retired)
        return (
            f"the line {line} has no product {product}, only {listed}: "
            "check the name, or add the product with `surfgrade products set`"
        )

    def _configured_file(self, product: Product, recipe: Recipe) -> ModelFile | None:
        """A line's model that serves any product is left out where it is clearly for another."""
        file = self._lines[product.line].file_for(product.name)
        is_named = folded(product.name) in map(folded, self.configured_names(product.line))
        content = file.content if file else None
        if is_named or not isinstance(content, Loaded):
            return file
        return None if why_unsuitable(content.model, product.name, recipe) else file


def recipe_of(product: Product) -> Recipe | None:
    """The product's own recipe, if it has one."""
    if product.recipe is None:
        return None
    return msgspec.json.decode(msgspec.json.encode(product.recipe), type=Recipe)


def spec_of(product: Product) -> Spec:
    """The product's limits, in the form that judges samples."""
    document = {"limits": msgspec.to_builtins(product.limits), "good": product.good}
    return msgspec.convert(document, Spec)
