"""Studies meet the values of AIAG, R, JASP and qcc. These tests need the public data."""

import pytest

import surfgrade as sg
from harness import PUBLIC, public_json
from surfgrade.analysis.quality.control_charts import control_chart, stated_limits

FOLDER = PUBLIC / "references"
CASES = public_json("references/expected.json").get("cases", [])


def gauge_rr(case, settings):
    study = sg.gauge(FOLDER / case["file"], tolerance=settings.get("tolerance"))
    found = {"ndc_unrounded": study.ndc_unrounded}
    for name, row in study.anova.items():
        found |= {f"SS_{name}": row.sum_of_squares, f"F_{name}": row.f, f"p_{name}": row.p}
    for source, each in study.components.items():
        name = source.replace("gauge", "grr")
        found |= {f"sd_{name}": each.sd, f"var_{name}": each.variance}
        for share in ("contribution", "study", "tolerance"):
            found[f"pct_{share}_{name}"] = getattr(each, f"{share}_pct")
    return found


def type1(case, settings):
    study = sg.type1(
        FOLDER / case["file"],
        reference=settings["reference"],
        tolerance=settings["tolerance"],
        tolerance_pct=settings["pct_of_tolerance"],
        sigmas=settings["study_sigmas"],
    )
    return {name: getattr(study, name.lower()) for name in case["values"]}


def attribute(case, settings):
    study = sg.agreement(FOLDER / case["file"])
    found = {"fleiss_between": study.fleiss, "parts_all_agree": study.all_agree.parts}
    found |= {"cohen_{}_vs_{}".format(*pair.raters): pair.cohen for pair in study.pairs}
    if study.all_match_reference:
        found["parts_all_match_reference"] = study.all_match_reference.parts
        assert study.all_match_reference.interval == pytest.approx((0.21267, 0.73414), abs=1e-5)
        for name, rater in study.raters.items():
            found[f"fleiss_within_{name}"] = rater.fleiss_within
            found[f"cohen_vs_reference_{name}"] = rater.cohen_vs_reference
            found[f"parts_match_reference_{name}"] = rater.matches_reference.parts
    return found


def capability(case, settings):
    within = {"range": "range", "standard": "sd", "moving": "moving-range"}
    study = sg.capability(
        FOLDER / case["file"],
        lower=settings["lsl"],
        upper=settings["usl"],
        subgroup="subgroup",
        within=within[settings["sd_within"].split()[1]],
    )
    return {name: getattr(study, name.lower()) for name in case["values"]}


def chart(case, settings):
    if "series" in case:
        limits = stated_limits(settings["centre"], settings["sigma"])
        return {
            name: control_chart(series, limits).rules[int(name[-1])]
            for name, series in case["series"].items()
        }
    study = sg.chart(FOLDER / case["file"], baseline="baseline")
    limits = study.limits
    found = {"centre": limits.centre, "sigma": study.sigma, "lcl": limits.lower}
    return found | {"ucl": limits.upper} | {f"rule_{n}": each for n, each in study.rules.items()}


STUDIES = {each.__name__: each for each in (gauge_rr, type1, attribute, capability)}
STUDIES["control_chart"] = chart


@pytest.mark.parametrize(
    "case", [pytest.param(case, id=case["id"]) for case in CASES if case["topic"] in STUDIES]
)
def test_a_study_meets_its_published_values(case):
    found = STUDIES[case["topic"]](case, case["settings"])

    for name, expected in case["values"].items():
        tolerance = expected.get("tolerance", {"abs": 0})
        assert found[name] == pytest.approx(expected["value"], **tolerance), name
