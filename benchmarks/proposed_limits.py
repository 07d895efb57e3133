"""How many fresh good samples are rejected by limits that were proposed at a rate of 1%.

    python benchmarks/proposed_limits.py [TABLE...]

Without a table, the samples are simulated. A table is a CSV file with the columns `label` and
`specimen`. Each of its classes that has 20 rows or more stands for one good product.
"""

import sys

import numpy as np
import pandas as pd
from scipy import stats

from surfgrade.analysis.quality.proposal import propose_limits

SETS = 300
FRESH_SAMPLES = 20_000
LEAST_FRESH_ROWS = 10
# Each case has the distribution of each feature, and the correlation between the features.
CASES = {
    "one normal feature": ({"a": stats.norm(0, 1)}, 0),
    "five normal features": ({name: stats.norm(10, 1) for name in "abcde"}, 0),
    "five normal, correlated by 0.8": ({name: stats.norm(10, 1) for name in "abcde"}, 0.8),
    "three lognormal, 30% scatter": ({name: stats.lognorm(0.3) for name in "abc"}, 0),
    "three lognormal, 100% scatter": ({name: stats.lognorm(0.83) for name in "abc"}, 0),
    "three counts": (
        {
            "a_count": stats.poisson(0.2),
            "b_count": stats.poisson(5),
            "c_count": stats.nbinom(10, 0.1),
        },
        0,
    ),
    "three with long tails (t, 5 DF)": ({name: stats.t(5) for name in "abc"}, 0),
}


def draw(features, correlation, count, random):
    shared = random.normal(size=(count, 1)) * correlation**0.5
    own = random.normal(size=(count, len(features))) * (1 - correlation) ** 0.5
    ranks = stats.norm.cdf(shared + own).T
    return {
        name: each.ppf(rank) for (name, each), rank in zip(features.items(), ranks, strict=True)
    }


def share_outside(proposal, fresh):
    fails = []
    for name, limit in proposal.spec.limits.items():
        fails.append(fresh[name] > limit.max)
        if limit.min is not None:
            fails.append(fresh[name] < limit.min)
    return np.any(fails, axis=0).mean()


def rejected_rows(table, count, random):
    """Each set has three features that are chosen at random. The other rows are the fresh ones."""
    rates = []
    for _ in range(SETS):
        names = list(random.choice(table.columns, 3, replace=False))
        rows = table[names].sample(frac=1, random_state=random)
        proposal = propose_limits(rows[:count].to_dict("records"), names)
        rates.append(share_outside(proposal, rows[count:]))
    return f"{np.mean(rates):.2%}"


def real(path, random):
    for label, rows in pd.read_csv(path).groupby("label"):
        table = rows.drop(columns=["label", "specimen"]).dropna(axis=1)
        is_angle = table.columns.str.contains("direction|^Std$")
        table = table.loc[:, (table.nunique() > 0.9 * len(table)) & ~is_angle]
        counts = [count for count in (10, 30) if len(table) >= count + LEAST_FRESH_ROWS]
        cells = [f"n={count}: {rejected_rows(table, count, random)}" for count in counts]
        if cells:
            print(f"{path}, {label}", *cells, sep=" | ", flush=True)


def rejected(features, correlation, count, random):
    fresh = draw(features, correlation, FRESH_SAMPLES, random)
    rates = []
    for _ in range(SETS):
        good = draw(features, correlation, count, random)
        samples = [{name: good[name][n] for name in features} for n in range(count)]
        proposal = propose_limits(samples, list(features))
        rates.append(share_outside(proposal, fresh))
    unlucky = np.percentile(rates, 95)
    return f"{np.mean(rates):.2%} (1 in 20: {unlucky:.1%}, stated {proposal.unlucky_rate:.1%})"


if __name__ == "__main__":
    generator = np.random.default_rng(7)
    for table_path in sys.argv[1:]:
        real(table_path, generator)
    if not sys.argv[1:]:
        for title, case in CASES.items():
            cells = [f"n={count}: {rejected(*case, count, generator)}" for count in (10, 30)]
            print(title, *cells, sep=" | ", flush=True)
