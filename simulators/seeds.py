"""The seeds of simulated specimens: new each time, unless the user asks for a repeatable run."""

import hashlib
import os
import secrets

SEED_VARIABLE = "SURFGRADE_SIMULATOR_SEED"


def specimen_seed(specimen: str) -> int:
    """Return a random seed. If the variable is set, the same name always gets the same seed."""
    run_seed = os.environ.get(SEED_VARIABLE)
    if run_seed is None:
        return secrets.randbits(63)
    digest = hashlib.sha256(f"{run_seed}/{specimen}".encode(errors="replace")).digest()
    return int.from_bytes(digest[:7])
