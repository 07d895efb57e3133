"""Made-up measurements of heaps, as the built-in engine gives them."""

import numpy as np
from msgspec.structs import replace

import surfgrade
from surfgrade.analysis.grading.examples import Example
from surfgrade.analysis.grading.training import ModelOptions, train_model
from surfgrade.analysis.recipes import load_recipe

POWDER = load_recipe("powder")
_TEXTURE = {"WB.Sq": 10, "WC.Sq": 40, "WD.Sq": 90, "normals.angle_p75": 3}


def heap(level, *, version=2, resolution_um=280.0, share=0.02, rng=None):
    """Each level is 50% rougher and more yellow. `share` is the uncertainty of the texture."""

    def noise(deviation):
        return float(rng.normal(0, deviation)) if rng else 0.0

    level = float(level)
    features = {name: value * 1.5**level * (1 + noise(0.04)) for name, value in _TEXTURE.items()}
    uncertainty = {name: share * value for name, value in features.items()}
    features |= {
        "WC.Sku": 3 + noise(0.3),
        "heap.repose_deg": 40 + noise(0.1),
        "heap.density_g_ml": 0.5 - 0.02 * level + noise(0.004),
        "heap.colour_l": 92 - 0.4 * level + noise(0.05),
        "heap.colour_b": 10 + 3 * level + noise(0.3),
    }
    uncertainty |= {"heap.repose_deg": 0.5, "heap.density_g_ml": 0.002, "heap.colour_b": 0.3}
    if resolution_um > 300:
        features["WB.Sq"] = None
        del uncertainty["WB.Sq"]
    measured = surfgrade.Measurement(
        recipe="powder",
        recipe_digest=POWDER.at_version(version).digest,
        features=features,
        sampling_um=(500.0, 500.0),
    )
    if version == 1:
        return measured
    return replace(measured, resolution_um=resolution_um, uncertainty=uncertainty)


def heaps(each=8, version=2):
    """Examples of the grades 0 to 3. The first one has no WC.Sku."""
    rng = np.random.default_rng(version)
    levels = list(range(4)) * each
    measured = [heap(level, version=version, rng=rng) for level in levels]
    measured[0].features["WC.Sku"] = None
    return [
        Example(replace(measurement, file=f"heap {place}"), str(level), str(place))
        for place, (measurement, level) in enumerate(zip(measured, levels, strict=True))
    ]


def model_of(examples, **options):
    if "quantity" in options:
        examples = [Example(e.measurement, float(e.grade), e.specimen) for e in examples]
    return train_model(examples, [POWDER], ModelOptions(**options)).model
