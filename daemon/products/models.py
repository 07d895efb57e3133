"""A line's recipe, and its models by product. A model's file is read again whenever it changes.

Only the grading thread reads files. The main loop uses what was read last.
"""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import structlog

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.grading.model import Model, load_model
from surfgrade.analysis.grading.versions import OLD_METHOD, is_of_photos, uses_old_method
from surfgrade.analysis.recipes import BUILT_IN, Recipe, load_recipe
from surfgrade.daemon.config.lines import LineConfig
from surfgrade.daemon.store.outcomes import ModelFiles
from surfgrade.daemon.store.queries import folded

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Loaded:
    """A model that can be used."""

    model: Model
    digest: str


@dataclass(frozen=True, slots=True)
class Absent:
    """Why there is no model. The code is that of the alarm."""

    code: Literal["no_model", "model_missing", "model_damaged", "model_guesses"]
    detail: str

    @property
    def makes_samples_wait(self) -> bool:
        """A new line must measure without a model, or there would be nothing to train one on."""
        return self.code != "no_model"


class ModelFile:
    """One model's file, and what it held when it was last looked at."""

    def __init__(self, path: Path, seen_files: ModelFiles) -> None:
        self.path = path
        self.content: Loaded | Absent = Absent("no_model", "")
        self.needed_by: set[str | None] = set()  # the products that got no verdict without it
        self._seen_files = seen_files
        self._version: tuple[int, ...] | None = None

    def refresh(self) -> Loaded | Absent:
        """Read the file again if it has changed."""
        try:
            status = self.path.stat()
        except OSError as error:
            is_new = isinstance(error, FileNotFoundError) and not self._is_expected()
            self.content = Absent("no_model" if is_new else "model_missing", str(error))
            return self.content
        version = (status.st_ino, status.st_size, status.st_ctime_ns)
        could_not_read = isinstance(self.content, Absent) and self.content.code != "model_guesses"
        if version != self._version or could_not_read:
            self._version = version
            self.content = self._read()
        if isinstance(self.content, Loaded):
            self._seen_files.add(self.path)
        return self.content

    def _is_expected(self) -> bool:
        return self.path in self._seen_files

    def _read(self) -> Loaded | Absent:
        try:
            model = load_model(self.path)
            loaded = Loaded(model, model.digest)
        except Exception as error:  # no file may stop the other models from grading
            return Absent("model_damaged", str(error))
        if model.needs_acceptance:
            return Absent("model_guesses", "it does no better than guessing")
        log.info("model loaded", file=str(self.path), digest=loaded.digest)
        if uses_old_method(model):
            log.warning(OLD_METHOD, file=str(self.path))
        return loaded


class _Copy(ModelFile):
    """A model that a product names by its digest. It is never new, and it may never change."""

    def _is_expected(self) -> bool:
        return True

    def _read(self) -> Loaded | Absent:
        content = super()._read()
        if isinstance(content, Loaded) and content.digest != self.path.stem:
            return Absent("model_damaged", f"{self.path}: was changed after it was stored")
        return content


class ModelCopies:
    """The station's own copy of every model that has graded or belongs to a product."""

    def __init__(self, folder: Path, seen_files: ModelFiles) -> None:
        self._folder = folder
        self._seen_files = seen_files
        self._files: dict[str, ModelFile] = {}

    def file(self, digest: str) -> ModelFile:
        """The copy with this digest. It is not read yet."""
        unread = _Copy(self._folder / f"{digest}.json", self._seen_files)
        return self._files.setdefault(digest, unread)

    def keep(self, loaded: Loaded) -> None:
        """Save a copy, unless there is one."""
        path = self.file(loaded.digest).path
        if not path.exists():
            self._folder.mkdir(exist_ok=True)
            loaded.model.save(path)

    def keep_file(self, content: bytes) -> str:
        """Keep the model that a file holds, and return its digest. It replaces a damaged copy."""
        with tempfile.NamedTemporaryFile() as draft:
            draft.write(content)
            draft.flush()
            try:
                model = load_model(Path(draft.name))
            except InputError as error:
                raise InputError(f"the model's file cannot be used: {error.cause}") from error
        self._folder.mkdir(exist_ok=True)
        model.save(self.file(model.digest).path)
        return model.digest


def why_unsuitable(model: Model, product: str | None, recipe: Recipe) -> str | None:
    """Why a model can grade no sample of this product and recipe. It completes "The model"."""
    if not model.recipe or model.recipe.base_digest != recipe.base_digest:
        return f"was not trained with the line's recipe for this product, {recipe.name}"
    if model.recipe.version != recipe.version and is_of_photos(model):
        return (
            f"was trained on photos by version {model.recipe.version} of recipe {recipe.name}, "
            f"and this product is measured by version {recipe.version}"
        )
    if model.product and product and folded(model.product) != folded(product):
        return f"is for product {model.product}, and the samples are {product}"
    return None


class LineModels:
    """The model files of one line."""

    def __init__(self, line: LineConfig, seen_files: ModelFiles) -> None:
        self._line = line
        self._recipe = load_recipe(line.recipe)
        self._default = ModelFile(Path(line.model), seen_files)
        self._by_product = {
            product.casefold(): ModelFile(Path(path), seen_files)
            for product, path in line.models.items()
        }

    @property
    def files(self) -> list[ModelFile]:
        return [self._default, *self._by_product.values()]

    def file_for(self, product: str | None) -> ModelFile | None:
        """None if the line lists models by product, and this product is not among them."""
        default_product = (self._line.product or "").casefold()
        name = product.casefold() if product else default_product
        if name in self._by_product:
            return self._by_product[name]
        if name == default_product or not self._by_product:
            return self._default
        return None

    def loaded_for(self, product: str | None) -> Loaded | None:
        """The product's model, as it was last read."""
        file = self.file_for(product)
        content = file.content if file else None
        return content if isinstance(content, Loaded) else None

    def recipe_for(self, product: str | None) -> Recipe:
        """A release can change a built-in recipe, and the version of a file that states none.

        So a model's own copy of the recipe goes first.
        """
        loaded = self.loaded_for(product)
        copy = loaded.model.recipe if loaded else None
        if copy and self._line.recipe in BUILT_IN and copy.name == self._line.recipe:
            return copy
        if copy and copy.base_digest == self._recipe.base_digest:
            return self._recipe.at_version(copy.version)
        return self._recipe
