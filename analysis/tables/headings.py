"""Which feature a column's heading stands for, and in which unit."""

import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from surfgrade.analysis.parameter_names import PARAMETER_UNITS, PROFILE_UNITS, unit_of
from surfgrade.analysis.recipes.regions import is_region_name
from surfgrade.analysis.tables.cells import is_unit, plain_unit, power_of_length

_PARAMETERS = {name.casefold(): name for name in PARAMETER_UNITS}
_GROUPS = ("normals", "heap", "defects")
_BRACKETED = re.compile(r"\s*[(\[]([^()\[\]]*)[)\]]")
_UNIT_AFTER_NAME = re.compile(r"(.+?)(?:\s+in\s+|\s*[/,_\s]\s*)(\S+)")
_GLOSS_SPELLINGS = {
    "Gloss20": "(gloss|g)20(°|deg)?|20(°|deg)(gloss)?",
    "Gloss60": "(gloss|g)60(°|deg)?|60(°|deg)(gloss)?",
    "Gloss85": "(gloss|g)85(°|deg)?|85(°|deg)(gloss)?",
    "Haze": "haze",
    "LogHaze": "logh(aze)?",
    "LogHazeC": "logh(aze)?c",  # compensated for colour, so not the same quantity
    "DOI": "doi",
    "RIQ": "riq",
    "Rspec": "rspec",
}
_GLOSS_HINT = re.compile(r"[^\d\s.,eE+-]")  # a bare number is no heading
_LEAST_GLOSS_QUANTITIES = 3


class Feature(NamedTuple):
    """A feature's name, and the factor that brings a column's values to the feature's unit."""

    name: str
    factor: float = 1.0


def feature_of(heading: str, stated_unit: str = "") -> Feature | None:
    """The feature of ours that a heading such as `WB.Sq [nm]` or `Sal (s = 0.2)` names."""
    group, dot, rest = heading.partition(".")
    if is_region_name(group) and re.match(r"\w+\.[A-Za-z]", rest):
        feature = feature_of(rest, stated_unit)
        if feature:
            return feature._replace(name=f"{group}.{feature.name}")
    if dot and group.casefold() in _GROUPS:
        name = _BRACKETED.sub("", heading).casefold()
        bracket = _BRACKETED.search(heading)
        return _in_our_unit(name, bracket[1] if bracket else "", unit_of(name))
    if dot and group.casefold() == "gloss":
        return Feature(f"gloss.{rest}")
    bare, unit = _split_unit(heading)
    band, parameter = _split_band(bare)
    if parameter is None:
        return None
    name = f"{band}.{parameter}" if band else parameter
    return _in_our_unit(name, unit or stated_unit, PARAMETER_UNITS[parameter])


def gloss_name(heading: str) -> str | None:
    """The feature that a gloss meter's heading, such as `Gloss 20° (GU)`, stands for."""
    folded = unicodedata.normalize("NFKC", heading.replace("º", "°")).casefold()
    spelt_out = re.sub(r"[(\[]\s*(20|60|85)\s*(°|deg)?\s*[)\]]", r"\1", folded)
    bare = re.sub(r"^gloss\.|[(\[].*[)\]]|[\s_/,-]+(gu|hu|%)$|[\s_-]", "", spelt_out)
    for name, pattern in _GLOSS_SPELLINGS.items():
        if re.fullmatch(pattern, bare):
            return f"gloss.{name}"
    return None


def names_gloss(headings: Iterable[str]) -> bool:
    """Whether these are the headings of a gloss meter's table."""
    hinted = filter(_GLOSS_HINT.search, headings)  # there can be one for each row of a long table
    quantities = set(filter(None, map(gloss_name, hinted)))
    return len(quantities) >= _LEAST_GLOSS_QUANTITIES


def _split_unit(heading: str) -> tuple[str, str]:
    """The heading without its unit and its settings, such as `(p = 10%)`; and the unit."""
    bare = unicodedata.normalize("NFKC", heading.replace("º", "°"))
    unit = ""
    for bracket in _BRACKETED.finditer(bare):
        content = bracket[1]
        if is_unit(content):
            unit = content
        elif plain_unit(content) and "=" not in content:
            continue  # a remark, such as Sq (before), makes it another measurement
        bare = bare.replace(bracket[0], "")
    suffixed = _UNIT_AFTER_NAME.fullmatch(bare.strip())
    if suffixed and is_unit(suffixed[2]):
        return suffixed[1], suffixed[2]
    return bare.strip(), unit


def _split_band(name: str) -> tuple[str, str | None]:
    """The band and the parameter in `WB.Sq`, `WB Sq` or `WB_Sq`."""
    dotted = re.sub(r"(?i)^([PRW]|W[A-Z])[\s_-]+(?!SD\.)", r"\1.", name)
    band, _, spelling = dotted.rpartition(".")
    if not re.fullmatch(r"[A-Z]\w*\.\w+", name):  # a recipe's own `Wa.Sq` stays as it is
        band = band.upper()
    parameter = _PARAMETERS.get(spelling.casefold())
    # Without its band, a word such as "pc" or "wt" is no profile parameter.
    if parameter in PROFILE_UNITS and band.removesuffix("_SD") != parameter[0]:
        return band, None
    return band, parameter


def _in_our_unit(name: str, unit: str, our_unit: str) -> Feature:
    """Lengths are converted. In any other unit than ours, the unit stays part of the name."""
    if plain_unit(unit) in ("", plain_unit(our_unit)):
        return Feature(name)
    if plain_unit(unit) == "deg" and our_unit == "°":
        return Feature(name)
    stated = power_of_length(unit)
    ours = power_of_length(our_unit)
    if stated and ours and stated[1] == ours[1]:
        return Feature(name, stated[0] / ours[0])
    return Feature(f"{name} ({plain_unit(unit)})")
