"""The type 1 study: one part, measured many times, shows a gauge's repeatability and bias."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev

from msgspec import Struct
from scipy import special

from surfgrade.analysis.errors import InputError

LEAST_READINGS = 5


class Type1Study(Struct, frozen=True, kw_only=True):
    """Bias needs the part's reference value, Cg needs a tolerance, and Cgk needs both."""

    mean: float
    sd: float
    sd_interval: tuple[float, float]  # 95%
    reference: float | None
    tolerance: float | None
    tolerance_pct: float  # the share of the tolerance that the gauge may take
    sigmas: float  # the gauge's spread, in standard deviations
    bias: float | None
    t_bias: float | None
    p_bias: float | None
    cg: float | None
    cgk: float | None
    values: list[float]


def type1_study(
    values: Sequence[float],
    *,
    reference: float | None = None,
    tolerance: float | None = None,
    tolerance_pct: float = 20,
    sigmas: float = 6,
) -> Type1Study:
    """Evaluate repeated readings. `tolerance` is the product's upper limit less its lower one."""
    check_positive(tolerance=tolerance, tolerance_pct=tolerance_pct, sigmas=sigmas)
    if reference is not None and not math.isfinite(reference):
        raise InputError("the reference value must be a finite number")
    if len(values) < LEAST_READINGS:
        raise InputError(
            f"a type 1 study needs at least {LEAST_READINGS} readings, and there are {len(values)}"
        )
    mean = fmean(values)
    sd = stdev(values)
    if not sd:
        raise InputError(
            f"every reading is {mean:g}, so the gauge's scatter is hidden by its resolution: "
            "record more digits"
        )
    freedom = len(values) - 1
    low, high = (sd * math.sqrt(freedom / special.chdtri(freedom, p)) for p in (0.025, 0.975))
    bias = None if reference is None else mean - reference
    t_bias = None if bias is None else bias / sd * math.sqrt(len(values))
    cg = None if tolerance is None else tolerance_pct / 100 * tolerance / (sigmas * sd)
    return Type1Study(
        mean=mean,
        sd=sd,
        sd_interval=(low, high),
        reference=reference,
        tolerance=tolerance,
        tolerance_pct=tolerance_pct,
        sigmas=sigmas,
        bias=bias,
        t_bias=t_bias,
        p_bias=None if t_bias is None else float(2 * special.stdtr(freedom, -abs(t_bias))),
        cg=cg,
        cgk=None if cg is None or bias is None else cg - 2 * abs(bias) / (sigmas * sd),
        values=list(values),
    )


def check_positive(**settings: float | None) -> None:
    """Refuse a setting of a study that is given, and is not a finite number above zero."""
    for name, value in settings.items():
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"--{name.replace('_', '-')} is {value:g}, and must be above zero")
