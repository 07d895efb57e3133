"""The client's calls that read and change a station's products."""

from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Protocol, TypeVar

import msgspec
from msgspec import UNSET, UnsetType

from surfgrade.analysis.errors import naming_file
from surfgrade.analysis.quality.limits import Spec, load_spec, spec_of
from surfgrade.analysis.recipes import Recipe, load_recipe
from surfgrade.protocols import commands
from surfgrade.protocols.products import Limit, Product

A = TypeVar("A")
Name = str | PathLike[str]


class _Ask(Protocol):
    def __call__(self, command: commands.Command, expected: type[A]) -> A: ...


class ProductCalls:
    """This is `Client.products`. Each change makes a new version, which it returns."""

    def __init__(
        self, ask: _Ask, upload: Callable[[bytes], str], by: Callable[[], str | None]
    ) -> None:
        self._ask = ask
        self._upload = upload
        self._by = by

    def all(self, line: str | None = None) -> list[Product]:
        """The version in force of each stored product, also of those that are retired."""
        return self._ask(commands.ListProducts(line), commands.Products).products

    def history(self, line: str | None, name: str) -> list[Product]:
        """Every version of a product, oldest first."""
        return self._ask(commands.ListProducts(line, name), commands.Products).products

    def set(
        self,
        line: str,
        name: str,
        *,
        reason: str,
        limits: Name | Spec | Mapping[str, object] | None = None,
        model: Name | UnsetType | None = UNSET,
        recipe: Name | Recipe | None = None,
        after_version: int | None = None,
    ) -> Product:
        """Add a product, or change it. What is not given stays as it is.

        `limits` replace all earlier ones: give a spec.toml, or `{"WB.Sq": {"max": 0.1}}`.
        `model` is a model's file, which the station copies, or None to remove the model. A model
        brings its own recipe. The change is refused if `after_version` is no longer the last.
        """
        history = self.history(line, name)
        fields: dict[str, Any] = {}
        if history:
            fields = {
                key: getattr(history[-1], key) for key in ("limits", "good", "recipe", "model")
            }
        if limits is not None:
            spec = _loaded(limits)
            fields["limits"] = {key: Limit(each.min, each.max) for key, each in spec.limits.items()}
            fields["good"] = _as_json(spec.good)
        if model is not UNSET:
            fields["model"] = None
        if model is not UNSET and model is not None:
            with naming_file(model):
                content = Path(model).read_bytes()
            fields |= {"model_upload": self._upload(content), "recipe": None}
        if recipe is not None:
            fields["recipe"] = _as_json(
                recipe if isinstance(recipe, Recipe) else load_recipe(recipe)
            )
        after_version = len(history) if after_version is None else after_version
        change = commands.SetProduct(
            line, name, reason, after_version=after_version, by=self._by(), **fields
        )
        return self._change(change)

    def roll_back(
        self, line: str, name: str, *, reason: str, version: int | None = None
    ) -> Product:
        """Make a new version that equals an earlier one: by default, the one before the last."""
        change = commands.RollBackProduct(line, name, reason, version=version, by=self._by())
        return self._change(change)

    def retire(self, line: str, name: str, *, reason: str) -> Product:
        """Have the line refuse new samples of a product. Its history and its samples stay."""
        return self._change(commands.RetireProduct(line, name, reason, by=self._by()))

    def _change(self, change: commands.ProductChange) -> Product:
        version = self._ask(change, commands.Noted).version
        return next(
            each for each in self.history(change.line, change.name) if each.version == version
        )


def _loaded(limits: Name | Spec | Mapping[str, object]) -> Spec:
    if isinstance(limits, Spec):
        return limits
    if isinstance(limits, Mapping):
        return spec_of(msgspec.to_builtins(dict(limits)))
    return load_spec(Path(limits))


def _as_json(document: object) -> Any:
    return msgspec.json.decode(msgspec.json.encode(document))
