"""Finding the model that an event names by its digest."""

from __future__ import annotations

import contextlib
import functools
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from surfgrade.analysis.documents import load_json
from surfgrade.analysis.errors import InputError
from surfgrade.analysis.report.explanation import Explanation, explain
from surfgrade.daemon.config.station import Config
from surfgrade.daemon.store import products
from surfgrade.daemon.store.results import Result
from surfgrade.lazy import lazy_module
from surfgrade.protocols.events import Event, FailedEvent, GradeEvent, RegradeEvent
from surfgrade.protocols.products import Limit

if TYPE_CHECKING:
    from surfgrade.analysis.grading import model as model_files
else:
    model_files = lazy_module("surfgrade.analysis.grading.model")

PassLimits = tuple[float | None, float | None]  # the lowest and highest score that pass
_DIGEST = re.compile("[0-9a-f]{64}")
_NO_EFFECT_ON_SCORES = ("limits", "product", "format_version")


class ModelFinder:
    """Looks among the copies that the station keeps of each model that it has used.

    `pass_limits` and `have_same_scores` are for lists and charts, so they load no NumPy.
    """

    def __init__(self, config: Config) -> None:
        self._config = config
        # A copy never changes. A failure to read one is not cached.
        self._read_copy = functools.lru_cache(maxsize=32)(self._read_copy_uncached)
        # Nor does a version of a product.
        self._product_limit = functools.lru_cache(maxsize=256)(self._product_limit_uncached)

    def load(self, digest: str | None) -> model_files.Model | None:
        """The model with this digest. None if it is no longer at the station."""
        if not digest or not _DIGEST.fullmatch(digest):
            return None
        paths = [self._path_of_copy(digest)]
        for line in self._config.lines.values():
            paths += [Path(name) for name in (line.model, *line.models.values())]
        for path in paths:
            with contextlib.suppress(InputError):
                model = model_files.load_model(path)
                if model.digest == digest:
                    return model
        return None

    def explain(self, event: Event) -> Explanation | None:
        """Why the event has its grade. A stitch is explained by a field with the same result."""
        if isinstance(event, FailedEvent):
            return None
        model = self.load(event.model)
        if not model:
            return None
        deciding = event.deciding_features
        for field in event.fields:
            if field.grade and (field.grade, field.confidence) == (event.grade, event.confidence):
                return explain(model, field.features, event.grade, field.file, deciding)
        return explain(model, event.features, event.grade, None, deciding)

    def pass_limits(self, judged: Result | GradeEvent | RegradeEvent) -> PassLimits:
        """The scores that both the model and the product allowed when a sample was judged."""
        least, most = self.model_limits(judged.model)
        if judged.product_version is None:
            return least, most
        limit = self._product_limit(judged.line, judged.product, judged.product_version)
        return (
            max((end for end in (least, limit.min) if end is not None), default=None),
            min((end for end in (most, limit.max) if end is not None), default=None),
        )

    def model_limits(self, digest: str | None) -> PassLimits:
        """The scores that pass under a model. A limit is None if it is not set or not known."""
        least, most = self._document(digest).get("limits", (None, None))
        return least, most

    def have_same_scores(self, digest: str | None, other_digest: str | None) -> bool:
        """Whether two models give the same scores, as they do if only their limits differ."""
        if digest == other_digest:
            return True
        document = self._document(digest)
        return bool(document) and _scoring(document) == _scoring(self._document(other_digest))

    def _product_limit_uncached(self, line: str, name: str | None, version: int) -> Limit:
        product = products.read_version(Path(self._config.data), line, name, version)
        return product.limits.get("score", Limit()) if product else Limit()

    def _document(self, digest: str | None) -> dict[str, Any]:
        if digest and _DIGEST.fullmatch(digest):
            with contextlib.suppress(InputError):
                return self._read_copy(digest)
        return {}

    def _read_copy_uncached(self, digest: str) -> dict[str, Any]:
        return load_json(self._path_of_copy(digest), dict[str, Any])

    def _path_of_copy(self, digest: str) -> Path:
        return Path(self._config.data, "models", f"{digest}.json")


def _scoring(document: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in document.items() if key not in _NO_EFFECT_ON_SCORES}
