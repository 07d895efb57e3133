"""Divides the lines of a header into keys and values, such as "X pitch" and "2 µm"."""

import re
import unicodedata
from dataclasses import dataclass

from surfgrade.analysis.formats.text.blocks import Line
from surfgrade.analysis.formats.text.cells import split_cells
from surfgrade.analysis.units import unit_length_um

BRACKETS = re.compile(r"[(\[{<]([^(\[{<]*?)[)\]}>]")
WORD = re.compile(r"[^\W\d_]+")
_NUMBER = r"[-+]?(?:\d+(?:[.,]\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_NUMBER_OR_WORD = re.compile(rf"{_NUMBER}|[^\W\d_]+|[%°]")
_END_OF_KEY = re.compile(r"[:=\t]|\s(?=[-+]?\.?\d)")
_LINKING_WORDS = {"x", "by", "per", "pixel", "px", "point", "in", "en", "is", "are"}
_COUNTING_WORDS = {"pixels", "points", "pts"}
_MAX_LINE_CHARACTERS = 2000


@dataclass(frozen=True, slots=True)
class Quantity:
    """A number, and the length of its unit if it has one."""

    number: float
    unit_um: float | None


@dataclass(frozen=True, slots=True)
class Statement:
    """One key and its value."""

    line: Line
    key: str  # without its unit
    key_unit: str | None  # as in "Height [nm]"; it need not be a length
    value: str

    def units_um(self) -> list[float] | None:
        """Return the lengths of the value's units, or None if the value is anything else."""
        words = WORD.findall(self.value)
        if len(words) > 1 and words[0].casefold() == "in":
            del words[0]
        lengths = [unit_length_um(word) for word in words]
        if not words or None in lengths or re.search(r"[\d/²^]", self.value):
            return None
        return [length for length in lengths if length]

    def quantities(self) -> list[Quantity] | None:
        """Return the value's numbers with their units, or None if it holds other words."""
        quantities: list[Quantity] = []
        unit_um = unit_length_um(self.key_unit or "")
        # Backwards, because in "96 x 64 µm" the last unit applies to both numbers.
        for token in reversed(_NUMBER_OR_WORD.findall(self.value)):
            if re.fullmatch(_NUMBER, token):
                quantities.insert(0, Quantity(float(token.replace(",", ".")), unit_um))
            elif unit_length_um(token):
                unit_um = unit_length_um(token)
            elif token.casefold() not in _LINKING_WORDS | _COUNTING_WORDS:
                return None
        return quantities

    def numbers(self) -> list[float]:
        """Return every number in the key and the value."""
        found = re.findall(_NUMBER, f"{self.key} {self.value}")
        return [float(number.replace(",", ".")) for number in found]


def uncommented(text: str) -> str:
    """Return a line without its comment mark, and with wide letters and signs as plain ones."""
    plain = unicodedata.normalize("NFKC", text[:_MAX_LINE_CHARACTERS]).replace("−", "-")
    return re.sub(r'^(\s*"?)[#%!/]+ *', r"\1", plain)


def statements_in(line: Line, separator: str | None) -> list[Statement]:
    """Return the statements of a header line. Most lines hold one."""
    text = uncommented(line.text)
    if separator == "," and not re.search(r"[:=]\s*[-+]?\d+,\d", text):
        text = "\t".join(split_cells(text, ","))
    text = re.sub(r"[;|]|(?<!\d),|,(?!\d)", "\t", text.replace('"', ""))
    text = re.sub(r"(=\s*[^\t=]*?[^\s=]) +(?=\w+ *=)", "\\1\t", text)  # "dx=2 dy=3"
    texts: list[str] = []
    for cell in filter(None, map(str.strip, text.split("\t"))):
        if texts and not (_has_value(texts[-1]) and _starts_statement(cell)):
            texts[-1] += "\t" + cell
        else:
            texts.append(cell)
    return [_statement(line, text) for text in texts]


def split_unit(label: str) -> tuple[str, str | None]:
    """Divide a label such as "Z [nm]", "z_nm", "z/nm" or "Heights in nm" into name and unit."""
    label = re.sub(r"(?i)\s*(/|per )\s*(pixel|px|point)\b", "", label) if "/" in label else label
    bracketed = list(BRACKETS.finditer(label))
    for found in bracketed:
        unit = found[1].strip().removeprefix("in ")
        if unit_length_um(unit):
            return label.replace(found[0], " ").strip(), unit
    found_last = re.fullmatch(r"(.+?)(?:[ _]+(?:in|en))?[ _/-]+([^\W\d_]+)\.?", label.strip())
    if found_last and unit_length_um(found_last[2]):
        return found_last[1], found_last[2]
    if bracketed and bracketed[-1][1].strip().casefold() not in ("", "x", "y", "z", "xy"):
        return label.replace(bracketed[-1][0], " ").strip(), bracketed[-1][1].strip()
    return label.strip(), None


def _has_value(text: str) -> bool:
    return bool(re.search(r"\d|[:=\t]\s*\S", text) or split_unit(text)[1])


def _starts_statement(cell: str) -> bool:
    is_only_unit = unit_length_um(re.sub(r"/.*", "", cell).strip("()[]")) is not None
    return cell[0].isalpha() and not is_only_unit and cell.casefold() not in _COUNTING_WORDS


def _statement(line: Line, text: str) -> Statement:
    end = _END_OF_KEY.search(text)
    if re.match(r"[-+]?\.?\d", text):
        return Statement(line, "", None, text)
    label = text[: end.start()] if end else text
    value = text[end.end() :].strip(" \t:=") if end else ""
    key, unit = split_unit(label)
    return Statement(line, key, unit, value)
