"""What a user states about a report: its title and logo, who measured what, and its summary."""

import io
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import TYPE_CHECKING

from surfgrade.analysis.errors import InputError, naming_file
from surfgrade.lazy import lazy_module

if TYPE_CHECKING:
    import PIL
    from PIL import Image, ImageOps
else:
    PIL = lazy_module("PIL")
    Image = lazy_module("PIL.Image")
    ImageOps = lazy_module("PIL.ImageOps")

_LOGO_PX = (900, 300)
_MOST_CHARACTERS = 500


@dataclass(frozen=True, slots=True, kw_only=True)
class ReportDetails:
    """The head of a report. All text is shown as it is given.

    `summary` names features, such as `WB.Sq`, or parameters for all bands, such as `Sq`.
    """

    title: str | None = None
    logo: str | PathLike[str] | None = None  # a picture file
    part: str | None = None
    operator: str | None = None
    instrument: str | None = None
    summary: Sequence[str] = ()

    def __post_init__(self) -> None:
        for label, text in [("Title", self.title or ""), *self.facts]:
            if len(text) > _MOST_CHARACTERS:
                raise InputError(
                    f"the report's {label.lower()} is longer than {_MOST_CHARACTERS} characters"
                )
        if isinstance(self.summary, str):
            raise InputError('summary must be a list of names, such as ["WB.Sq", "Sa"]')

    @property
    def facts(self) -> list[tuple[str, str]]:
        """The part, the operator and the instrument with their labels, as far as they are given."""
        stated = {"Part": self.part, "Operator": self.operator, "Instrument": self.instrument}
        return [(label, text) for label, text in stated.items() if text]

    def chosen_from(self, features: Collection[str]) -> list[str]:
        """Return the features that `summary` names. A name that matches none is an error."""
        chosen = []
        for wanted in self.summary:
            matching = [name for name in features if f".{name}".endswith(f".{wanted}")]
            if not matching and wanted != "score":  # a score is always shown
                raise InputError(
                    f"the summary names {wanted!r}, which is not measured: give a feature such as "
                    f"{next(iter(features), 'WB.Sq')}, or add the parameter to the recipe"
                )
            chosen += matching
        return list(dict.fromkeys(chosen))

    def logo_png(self) -> bytes | None:
        """Return the logo's pixels as a new PNG, so that nothing else in its file is passed on."""
        if self.logo is None:
            return None
        with naming_file(self.logo):
            try:
                with Image.open(self.logo, formats=("PNG", "JPEG", "GIF", "BMP", "WEBP")) as image:
                    image.thumbnail((max(_LOGO_PX), max(_LOGO_PX)))
                    logo = ImageOps.exif_transpose(image).convert("RGBA")
            except (PIL.UnidentifiedImageError, Image.DecompressionBombError) as error:
                raise InputError("cannot be used as a logo: save it as PNG or JPEG") from error
        logo.thumbnail(_LOGO_PX)
        content = io.BytesIO()
        logo.save(content, "png")
        return content.getvalue()
