"""A line's recipe and its models by product. A model file is read again whenever it changes."""

from pathlib import Path

import structlog

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.grading.model import Model, Verdict, load_model
from surfgrade.analysis.measurement import Measurement
from surfgrade.analysis.recipes import BUILT_IN, Recipe, load_recipe
from surfgrade.daemon.config.station import CoatingConfig, PowderConfig

log = structlog.get_logger()


class Grader:
    def __init__(self, recipe: str, model_path: Path, copies: Path | None = None) -> None:
        """`copies` keeps each model that has graded, under its digest."""
        self._copies = copies
        self._recipe, self._path = load_recipe(recipe), model_path
        self._built_in = recipe if recipe in BUILT_IN else None
        self._stamp: tuple[int, ...] | None = None
        self._model: Model | None = None
        self._digest: str | None = None
        self._absence = ""

    @property
    def recipe(self) -> Recipe:
        """A built-in recipe can change with a release. A model's copy of it then goes first."""
        self._refresh()
        copy = self._model and self._model.recipe
        return copy if copy and copy.name == self._built_in else self._recipe

    def model_digest(self) -> str | None:
        self._refresh()
        return self._digest

    def judge(
        self, measurement: Measurement, product: str | None = None
    ) -> tuple[Verdict, str | None]:
        """The verdict, and the digest of the model that gave it."""
        self._refresh()
        if self._model is None:
            return Verdict.on(measurement, reason=measurement.reason or self._absence), None
        if self._copies and not (copy := self._copies / f"{self._digest}.json").exists():
            self._copies.mkdir(exist_ok=True)
            self._model.save(copy)
        return self._model.judge(measurement, product), self._digest

    def _refresh(self) -> None:
        try:
            status = self._path.stat()
        except OSError as error:
            self._model = self._digest = self._stamp = None
            self._absence = f"no model: {self._path.name}: {error.strerror}; see `surfgrade train`"
            return
        if self._stamp != (stamp := (status.st_ino, status.st_size, status.st_ctime_ns)):
            self._stamp = stamp
            try:
                self._model = load_model(self._path)
                self._digest = self._model.digest
                log.info("model loaded", file=str(self._path), digest=self._digest)
            except InputError as error:
                self._model = self._digest = None
                self._absence = f"no usable model: {self._path.name}: {error.cause}"
                log.error("model unusable", reason=str(error))


class LineGraders:
    """Where a line has models by product, its own model is only for its own product."""

    def __init__(self, line: CoatingConfig | PowderConfig, copies: Path | None = None) -> None:
        self.product, self._own = line.product, Grader(line.recipe, Path(line.model), copies)
        self._others = {
            p.casefold(): Grader(line.recipe, Path(m), copies) for p, m in line.models.items()
        }

    def of(self, product: str | None = None) -> Grader:
        return self._others.get((product or self.product or "").casefold(), self._own)

    def judge(self, measurement: Measurement, product: str | None) -> tuple[Verdict, str | None]:
        known = {*self._others, (self.product or "").casefold()}
        if product and self._others and product.casefold() not in known:
            reason = f"no model for product {product}: add it to the line's models in station.toml"
            return Verdict.on(measurement, reason=measurement.reason or reason), None
        return self.of(product).judge(measurement, product)
