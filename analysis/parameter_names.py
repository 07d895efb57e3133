"""The 22 areal parameters, in the order in which they are reported, with their units."""

UNITS = {
    **{"Sa": "µm", "Sq": "µm", "Ssk": "", "Sku": "", "Sp": "µm", "Sv": "µm", "Sz": "µm"},
    **{"Sdq": "", "Sdr": "%", "Sal": "µm", "Str": "", "Std": "°"},
    **{"Sk": "µm", "Spk": "µm", "Smr1": "%", "Smr2": "%", "Svk": "µm"},
    **dict.fromkeys(("Vmc", "Vmp", "Vvc", "Vvv"), "µm³/µm²"),
    "Sxp": "µm",
}
