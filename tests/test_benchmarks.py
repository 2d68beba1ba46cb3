"""A benchmark is fair only if its script and its config do the same job."""

from importlib import import_module

import numpy as np
import pytest

from benchmarks.bench_studies import CONFIGS, script_of, study
from riskstudy.study.config import read_toml

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("config", CONFIGS, ids=lambda config: config.stem)
def test_a_script_finds_the_risks_of_its_config(config):
    usual = read_toml(config)["replications"]
    replications = max(usual // 10, min(usual, 100))
    risk, bayes_risk, _ = study(config, replications)
    ours = risk if len(risk) else bayes_risk
    estimate, error = np.transpose(import_module(script_of(config)).risks(replications))
    # Five standard errors, since there are over a thousand rows; one event, for a probability that neither side saw.
    allowed = 5 * np.hypot(ours.mcse.to_numpy(), error) + 1 / replications * (error == 0)
    np.testing.assert_array_less(abs(ours.estimate.to_numpy() - estimate), allowed)
