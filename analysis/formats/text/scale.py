"""Decides the unit and pitch of a text file: what it states first, then the user's defaults."""

from surfgrade.analysis.errors import InputError
from surfgrade.analysis.formats.defaults import Defaults
from surfgrade.analysis.formats.numbers import heights_um_from, is_outlier
from surfgrade.analysis.formats.text.header import Header, not_understood
from surfgrade.analysis.formats.text.statements import Quantity, Statement
from surfgrade.analysis.formats.text.vocabulary import mentions_missing_points
from surfgrade.analysis.surfaces import Floats, HeightMap, check_shape


def scaled_height_map(
    values: Floats, steps: dict[str, Quantity], header: Header, defaults: Defaults
) -> HeightMap:
    """Turn a grid of numbers into a height map. `steps` holds the pitch of each axis, if known.

    A default is used only if the header has no line that might state the same thing.
    """
    check_shape(values.shape)
    refuse_unclear_values(values, header)
    steps = {axis: _with_stated_unit(step, header, axis) for axis, step in steps.items()}
    unit_um = header.unit_um("z")
    states_pitch = len(steps) == 2 and all(step.unit_um for step in steps.values())
    if header.unclear_scale and not (unit_um and states_pitch):
        raise not_understood(header.unclear_scale[0])
    if header.height_step and not unit_um:  # the values may be counts of this step
        raise not_understood(header.height_step)
    heights_um = heights_um_from(
        values, unit_um or defaults.height_unit_um(), header.missing_numbers
    )
    return HeightMap(heights_um, _pitch_um(steps, defaults), channel=header.channel_name)


def stated_steps(header: Header, shape: tuple[int, ...]) -> dict[str, Quantity]:
    """Return the pitch along each axis, as the header states it or as the field's size gives it."""
    points = {"y": shape[0], "x": shape[1]}
    from_sizes = {
        axis: Quantity(size.number / points[axis], size.unit_um)
        for axis, size in header.sizes.items()
        if size.unit_um or size.number != points[axis]  # "Width: 640" may count points
    }
    steps = header.pitches
    if not steps:
        steps = from_sizes if len(from_sizes) == 2 else from_sizes | header.resolutions
        if header.square_size and shape[0] != shape[1]:
            if not header.resolutions:
                raise not_understood(header.square_size)
            steps = header.resolutions
        if header.resolutions and not all(step.unit_um for step in steps.values()):
            steps = header.resolutions
    if len(steps) == 1:
        raise InputError(
            f"its header states a pitch or size only for {next(iter(steps))}: "
            "add the other axis, or write one line such as 'Pitch: 2 um'"
        )
    return steps


def _with_stated_unit(step: Quantity, header: Header, axis: str) -> Quantity:
    other_axis = "y" if axis == "x" else "x"
    lateral_um = header.units_um.get(axis) or header.units_um.get(other_axis)
    return Quantity(abs(step.number), step.unit_um or lateral_um or header.general_unit_um)


def _pitch_um(steps: dict[str, Quantity], defaults: Defaults) -> tuple[float, float] | None:
    if len(steps) < 2:
        return None
    default_um = defaults.lateral_unit_um(steps["x"].number)
    y_unit_um = steps["y"].unit_um or default_um
    x_unit_um = steps["x"].unit_um or default_um
    if y_unit_um and x_unit_um:
        return steps["y"].number * y_unit_um, steps["x"].number * x_unit_um
    if defaults.pitch_um:
        raise InputError(
            f"its points lie {steps['x'].number:g} apart, in a unit that it does not state, and "
            f"that is not the given pitch of {defaults.pitch_um:g} µm: give the unit with --unit"
        )
    return None


def refuse_unclear_values(values: Floats, header: Header) -> None:
    """Refuse a header with a line that is not understood, and may change what the values mean."""
    if header.unclear_values:
        raise not_understood(header.unclear_values[0])
    counts = {*values.shape, values.size}
    for statement in header.bare_numbers:
        if not set(statement.numbers()) <= counts:
            raise not_understood(statement)
    for statement in header.unknown:
        if _may_name_marker(statement, values, header):
            raise not_understood(statement)


def _may_name_marker(statement: Statement, values: Floats, header: Header) -> bool:
    """A line in any language that names an outlying value is likely to call it a missing point."""
    numbers = statement.numbers()
    if len(numbers) != 1 or not (values == numbers[0]).any():
        return False
    unmarked = heights_um_from(values, 1, header.missing_numbers)
    if mentions_missing_points(statement.line.text):
        return bool((unmarked == numbers[0]).any())
    return is_outlier(numbers[0], unmarked)
