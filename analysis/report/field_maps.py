"""The maps of a surface that was cut into fields: the verdict on each, and its roughness."""

from collections.abc import Sequence

from surfgrade.analysis.grading.verdict import Verdict
from surfgrade.analysis.measurement import Measurement
from surfgrade.analysis.parameter_names import field_map_features, unit_of
from surfgrade.analysis.report.blocks import FieldCell, FieldMap, FieldMaps
from surfgrade.analysis.report.colours import NO_SHADE, Shade, shades
from surfgrade.analysis.report.picture import number

_PASS_WORDS = {True: "pass", False: "FAIL", None: "none"}
_PASS_SHADES = {
    True: Shade("#dcefe0", "#14532d"),
    False: Shade("#b42318", "#ffffff"),
    None: NO_SHADE,
}

_Layer = tuple[str, list[str], list[Shade]]  # the title, and each field's words and colours


def field_maps(results: Sequence[Measurement | Verdict], features: Sequence[str]) -> FieldMaps:
    """Map the verdicts if there are any, and then these features, or else Sq in each band."""
    columns = 1 + max(result.field.column for result in results if result.field)
    verdicts = [result for result in results if isinstance(result, Verdict)]
    layers = _verdict_layers(verdicts) if verdicts else []
    for name in features or field_map_features(results[0].features):
        values = [result.features.get(name) for result in results]
        if set(values) != {None}:
            layers.append(_feature_layer(name, values))
    maps = []
    for title, words, colours in layers:
        cells = [
            FieldCell(text, shade.background, shade.text, result.reason or "")
            for text, shade, result in zip(words, colours, results, strict=True)
        ]
        maps.append(FieldMap(title, columns, cells))
    return FieldMaps(maps)


def _verdict_layers(verdicts: list[Verdict]) -> list[_Layer]:
    layers = []
    grades = [verdict.grade for verdict in verdicts]
    scores = [verdict.score for verdict in verdicts]
    passes = [verdict.passed for verdict in verdicts]
    has_scores = set(scores) != {None}
    has_passes = set(passes) != {None}
    if any(grades) or not (has_scores or has_passes):
        order = sorted(filter(None, set(grades)), key=lambda name: (len(name), name))
        colours = shades([order.index(grade) if grade else None for grade in grades])
        layers.append(("Grade", [grade or "none" for grade in grades], colours))
    if has_scores:
        layers.append(("Score", [number(score, 3) for score in scores], shades(scores)))
    if has_passes:
        words = [_PASS_WORDS[passed] for passed in passes]
        layers.append(("Limits", words, [_PASS_SHADES[passed] for passed in passes]))
    return layers


def _feature_layer(name: str, values: list[float | None]) -> _Layer:
    unit = unit_of(name)
    factor = 1.0
    if unit == "µm" and max(abs(value or 0) for value in values) < 1:
        unit = "nm"
        factor = 1e3
    words = [number(value and value * factor, 3) for value in values]
    return f"{name} ({unit})" if unit else name, words, shades(values)
