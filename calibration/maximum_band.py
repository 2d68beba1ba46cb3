"""How often the band of `maximum_risk` covers the maximum of a flat curve, whose greatest estimate is too high."""

import sys

import riskstudy as rs
from calibration._seeds import over_seeds, share

RISK = 0.01
"""That of the minimax rule for 16 trials, at every θ."""


def too_high_and_covered(seed):
    study = rs.Study(
        model={"use": "binomial", "n": 16},
        grid={"theta": {"from": 0.02, "to": 0.98, "points": 25}},
        truth={"theta": "$theta"},
        estimators={"Minimax": {"use": "posterior_mean", "prior": {"use": "beta", "a": 2, "b": 2}}},
        replications=500,
        seed=seed,
    )
    row = study.run(workers=1, progress=False).maximum_risk.iloc[0]
    return row.estimate > RISK, row.lower <= RISK <= row.upper


if __name__ == "__main__":
    too_high, covered = over_seeds(too_high_and_covered).mean(axis=0)
    print(f"The estimate is too high on {share(too_high)} of seeds, and the band covers on {share(covered)}.")
    sys.exit(not (too_high > 0.6 and covered >= 0.92))
