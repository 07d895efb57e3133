"""Changing a line's products, and changing over to another lot or product."""

import msgspec
from msgspec import UNSET, structs

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.grading.model import Model
from surfgrade.analysis.grading.versions import is_of_photos
from surfgrade.analysis.quality import limits
from surfgrade.analysis.quality.criteria import Criteria
from surfgrade.analysis.quality.error_rates import error_rates
from surfgrade.analysis.recipes import Recipe
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.process.clock import Clock
from surfgrade.daemon.products.catalogue import Catalogue, recipe_of
from surfgrade.daemon.products.models import Absent, Loaded, why_unsuitable
from surfgrade.daemon.store import products
from surfgrade.daemon.store.database import Database
from surfgrade.daemon.store.queries import folded
from surfgrade.protocols.commands import (
    Changeover,
    Noted,
    ProductChange,
    Refused,
    RetireProduct,
    RollBackProduct,
    SetProduct,
)
from surfgrade.protocols.products import Product


class ProductChanges:
    """`next_version` and `store` run on the grading thread, so one change follows another."""

    def __init__(
        self, config: Config, database: Database, catalogue: Catalogue, clock: Clock
    ) -> None:
        self._config = config
        self._database = database
        self._catalogue = catalogue
        self._clock = clock

    def next_version(
        self, change: ProductChange, *, key: str | None, model_file: bytes | None
    ) -> Product:
        """Make and check the version that a change asks for, or raise InputError.

        `key` names the sender's key. `model_file` is the content of a model that it uploaded.
        """
        history = products.versions(self._database, change.line, change.name)
        if change.after_version not in (None, len(history)):
            raise InputError(
                f"the product {change.name} has changed meanwhile, and is now at version "
                f"{len(history)}: look at it again, and repeat the change"
            )
        if not change.name.strip():
            raise InputError("a product needs a name")
        record = Product(
            line=change.line,
            name=history[0].name if history else change.name.strip(),
            version=len(history) + 1,
            time=self._clock.timestamp(),
            by=change.by,
            key=key,
            reason=change.reason,
        )
        if isinstance(change, SetProduct):
            product = self._as_set(record, change, model_file)
        elif not history:
            raise InputError(f"the line {change.line} has no stored product {change.name}")
        elif isinstance(change, RetireProduct):
            return self._retired(record, history[-1])
        else:
            product = _with_content(record, _version_to_restore(history, change))
        rates = error_rates(self._checked(product).model)
        return structs.replace(product, error_rates=rates.describe().splitlines() if rates else [])

    def store(self, product: Product) -> Noted:
        """A line that has neither a product nor a model changes over to its first product."""
        line = product.line
        before = products.last_changeover(self._database, line)
        has_model = self._catalogue.rules_for(line, None).loaded is not None
        is_first = not products.all_in_force(self._database, line)
        products.add_version(self._database, product)
        if is_first and not (before.product or has_model or self._catalogue.configured_names(line)):
            current = products.Current(before.lot, product.name)
            products.add_changeover(self._database, line, current, time=product.time, by=product.by)
        return Noted(0, version=product.version)

    def change_over(self, change: Changeover) -> Noted | Refused:
        """Set what the line's next samples belong to. Any thread may call this."""
        if problem := self._config.unknown_line(change.line):
            return Refused(problem)
        product = change.product
        if product is UNSET:
            product = products.last_changeover(self._database, change.line).product
        elif problem := self._catalogue.refusal(change.line, product):
            return Refused(problem)
        current = products.Current((change.lot or "").strip() or None, product)
        now = self._clock.timestamp()
        products.add_changeover(self._database, change.line, current, time=now, by=change.by)
        return Noted(0)

    def _as_set(self, record: Product, change: SetProduct, model_file: bytes | None) -> Product:
        limits.spec_of(msgspec.to_builtins(change.limits))  # its errors name the limit
        digest = change.model
        if model_file is not None:
            digest = self._catalogue.copies.keep_file(model_file)
        product = structs.replace(
            record, limits=change.limits, good=change.good, recipe=change.recipe, model=digest
        )
        try:
            recipe = recipe_of(product)
            rules = self._catalogue.rules_of(product)
        except msgspec.ValidationError as error:
            raise InputError(f"the recipe or the good samples are not valid: {error}") from error
        if not recipe:
            model = self._model_of(product) if digest else None
            recipe = self._recipe_for(product, model) if model and model.recipe else rules.recipe
        return structs.replace(product, recipe=msgspec.json.decode(msgspec.json.encode(recipe)))

    def _recipe_for(self, product: Product, model: Model) -> Recipe:
        """The model's recipe, unless that would silently change what the product's limits mean."""
        assert model.recipe
        last = products.in_force(self._database, product.line, product.name)
        if last is None:
            return model.recipe
        before = self._catalogue.rules_of(last).recipe
        if before.base_digest != model.recipe.base_digest or before.version == model.recipe.version:
            return model.recipe
        if not is_of_photos(model):
            return before
        unchanged = [
            name
            for name, limit in product.limits.items()
            if name != limits.SCORE and last.limits.get(name) == limit
        ]
        if unchanged:
            raise InputError(
                f"the model measures photos by recipe version {model.recipe.version}, and the "
                f"limits on {', '.join(unchanged)} were set for version {before.version}, which "
                "gives other values: set them anew, or give the recipe with --recipe to keep them"
            )
        return model.recipe

    def _retired(self, record: Product, last: Product) -> Product:
        current = products.last_changeover(self._database, record.line).product
        if folded(current or self._config.lines[record.line].product) == folded(record.name):
            raise InputError(
                f"{record.name} is the current product of the line {record.line}: "
                "change over to another product first"
            )
        return structs.replace(_with_content(record, last), retired=True)

    def _checked(self, product: Product) -> Criteria:
        rules = self._catalogue.rules_of(product)
        model = self._model_of(product)
        if model and (problem := why_unsuitable(model, product.name, rules.recipe)):
            raise InputError(f"the model {problem}")
        criteria = Criteria(rules.spec, model)
        criteria.check_recipe(rules.recipe)
        return criteria

    def _model_of(self, product: Product) -> Model | None:
        file = self._catalogue.rules_of(product).model_file
        content = file.refresh() if file else None
        if isinstance(content, Absent) and content.makes_samples_wait:
            raise InputError(f"the product's model cannot be used ({content.detail})")
        return content.model if isinstance(content, Loaded) else None


def _version_to_restore(history: list[Product], change: RollBackProduct) -> Product:
    number = len(history) - 1 if change.version is None else change.version
    if not 1 <= number < len(history):
        earlier = f"1 to {len(history) - 1}" if len(history) > 1 else "none"
        raise InputError(
            f"{change.name} cannot go back to that: its earlier versions are {earlier}"
        )
    return history[number - 1]


def _with_content(record: Product, source: Product) -> Product:
    return structs.replace(
        record, limits=source.limits, good=source.good, recipe=source.recipe, model=source.model
    )
