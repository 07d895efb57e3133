"""The keys that headers use, in the spellings and languages of common programs.

Keys are compared in lower case, without accents, spaces or punctuation. An axis may stand before
or after a key: "X pitch", "pitch_x" and "dx" all mean the same.
"""

import re
import unicodedata
from enum import Enum, auto
from typing import NamedTuple


class Topic(Enum):
    """What a line of a header is about."""

    PITCH = auto()
    PITCH_IF_LENGTH = auto()  # "Resolution: 2 µm" is a pitch, and "Resolution: 1024" is not
    SIZE = auto()  # of the field, as a length or in points
    COUNT = auto()
    UNIT = auto()
    FACTOR = auto()  # by which the stored values must be multiplied
    MISSING = auto()
    CHANNEL = auto()
    CHANNEL_IF_KNOWN = auto()  # "Data type: Height" names a channel, and "Data type: float" not
    AXIS = auto()  # the key is only an axis, as in "Z: nm"


class Meaning(NamedTuple):
    """A key's topic, and the axes that it applies to: "x", "y", "xy", "z", or "" if not said."""

    topic: Topic
    axes: str


_KEYS = {
    (Topic.PITCH, ""): """
        pitch pixelpitch pixelsize pixelspacing pixeldistance pixellength pixelscale spacing
        gridspacing gridsize gridstep pointspacing pointdistance samplespacing samplingdistance
        samplinginterval samplingstep stepsize cellsize increment d delta perpixel lengthperpixel
        pixelgrosse pixelgroesse pixelabstand punktabstand messpunktabstand schrittweite
        tailledupixel taillepixel espacement tamanodepixel tamanodelpixel dimensionepixel
        ピッチ 像素尺寸 像素大小 размерпикселя""",
    (Topic.PITCH, "x"): "pixelwidth",
    (Topic.PITCH, "y"): "pixelheight",
    (Topic.PITCH_IF_LENGTH, ""): """
        resolution pixelresolution calibration step sampling interval scale pixel res
        auflosung kalibrierung abstand pas etalonnage paso passo calibracion resolucion
        キャリブレーション 分解能 校准 分辨率 шаг""",
    (Topic.SIZE, ""): """
        size length range extent real scansize scanlength scanrange scanarea fieldofview fov
        fieldsize imagesize area dimension dimensions grosse lange messfeld taille longueur""",
    (Topic.SIZE, "x"): """
        width imagewidth scanwidth breite largeur anchura ancho larghezza largura breedte sirka
        szerokosc ширина 幅 宽度 폭 너비""",
    (Topic.SIZE, "y"): """
        height imageheight scanheight hohe hoehe hauteur altura alto altezza hoogte vyska
        wysokosc высота 高さ 高度 높이""",
    (Topic.COUNT, ""): "n num pixels points numberofpixels numberofpoints shape punkte",
    (Topic.COUNT, "x"): "ncols cols columns numcols numberofcolumns spalten colonnes 横",
    (Topic.COUNT, "y"): "nrows rows numrows numberofrows numprofiles zeilen lignes 縦",
    (Topic.UNIT, ""): """
        unit units lengthunit lengthunits allvalues all einheit einheiten unite unites unidad
        unidades unita unidade eenheid jednotka jednotky единица единицы единицыизмерения
        単位 单位 단위""",
    (Topic.UNIT, "z"): """
        werteinheit werteinheiten jednotkyhodnot unitavalore unidadesdevalor unidadesdelvalor
        unitesdesvaleurs hoheneinheit 値の単位 값단위 高度单位""",
    (Topic.FACTOR, ""): "scalefactor scalingfactor scaling factor multiplier mult bitnm faktor",
    (Topic.MISSING, ""): """
        nodata nodatavalue missing missingvalue missingvalues missingdata missingpoints invalid
        invalidvalue invalidvalues invaliddata invalidpoints invalidpixel invalidpixels
        invalidpixelvalue badvalue baddata badpixelvalue void voidvalue fillvalue nanvalue nan
        nullvalue blankvalue undefined undefinedvalue nonmeasured nonmeasuredpoints
        nonmeasuredvalue notmeasured unmeasured fehlwert ungultig ungultigerwert nichtgemessen
        valeurmanquante nonmesure 無効値 无效值""",
    (Topic.CHANNEL, ""): """
        channel channelname outputimagedata kanal canal canale kanaal канал チャネル チャンネル
        出力画像データ 通道 채널""",
    (Topic.CHANNEL_IF_KNOWN, ""): "datatype type data layer signal quantity image",
    (Topic.AXIS, "z"): "heights value values heightvalues heightdata werte",
}
_AXES = {
    **dict.fromkeys(("xy", "xandy", "lateral"), "xy"),
    **dict.fromkeys(("xaxis", "x", "horizontal", "水平"), "x"),
    **dict.fromkeys(("yaxis", "y", "vertical", "垂直"), "y"),
    **dict.fromkeys(("zaxis", "z", "height", "values", "value", "data", "axial"), "z"),
}
_ABOUT_SOMETHING_ELSE = re.compile(
    r"wavelength|objective|lens|stylus|radius|aperture|offset|origin(?!al)|corner|cent(er|re)|start"
    r"|position|stage|^min|^max|^[xyz](min|max)|mean|average|thickness|cutoff|filter|speed|working"
    r"|sample(id|name)?$|specimen|^part|title|name$|^file|date|time"
    r"|operator|^[srwp][aqzpvt]$|^rms|^pv$"
)
_ABOUT_MISSING_POINTS = re.compile(
    r"missing|invalid|nodata|no[nt]measured|unmeasured|undefined|void|badp|dropout"
    r"|fehlend|ungultig|nichtgemessen|manquant|nonmesure|faltante|mancant"
)


def plain_key(text: str) -> str:
    """Return only the letters of a text, in lower case and without accents."""
    decomposed = unicodedata.normalize("NFKD", text.casefold())
    return "".join(letter for letter in decomposed if letter.isalpha())


_MEANINGS = {
    plain_key(key): Meaning(topic, axes)
    for (topic, axes), keys in _KEYS.items()
    for key in keys.split()
}


def meaning_of(key: str) -> Meaning | None:
    """Return what a key means, or None if it is not known."""
    plain = plain_key(key)
    if plain in _MEANINGS:
        return _MEANINGS[plain]
    for axis_name, axes in _AXES.items():
        if plain == axis_name:
            return Meaning(Topic.AXIS, axes)
        for rest in (plain.removeprefix(axis_name), plain.removesuffix(axis_name)):
            if rest not in _MEANINGS or _MEANINGS[rest].axes:
                continue
            topic = _MEANINGS[rest].topic
            # In "Vertical resolution" and "Vertical unit", vertical means the heights.
            if axis_name == "vertical" and topic in (Topic.PITCH_IF_LENGTH, Topic.UNIT):
                return Meaning(topic, "z")
            return Meaning(topic, axes)
    return None


def mentions_missing_points(text: str) -> bool:
    """Say whether a text has a word for missing points, in any sentence."""
    return bool(_ABOUT_MISSING_POINTS.search(plain_key(text)))


def is_about_something_else(key: str) -> bool:
    """Say whether a key is known to say nothing of the scale, although it may hold a length."""
    return bool(_ABOUT_SOMETHING_ELSE.search(plain_key(key)))
