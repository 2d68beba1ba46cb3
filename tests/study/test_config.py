import tomllib

import numpy as np
import pandas as pd
import pytest

import riskstudy as rs

BASE = """
replications = 200
[grid]
p = [3, 5]
signal = [0, 1]
[model]
use = "normal_means"
p = "$p"
[truth]
norm = "$signal"
[estimators]
MLE = "mle"
JS = { use = "james_stein", a = 1 }
"""


def study(**changes):
    return rs.Study(**tomllib.loads(BASE) | changes)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("replications", "replicates", 'no key "replicates". Did you mean "replications"?'),
        ("= 200", '= "many"', "replications = 'many' should be a whole number"),
        ("= 200", "= 0", "replications = 0 should be greater than or equal to 1"),
        ("= 200", "= 200\nprecision = 0.1", "Remove one of them"),
        ("= 200", '= 200\nloss = "square"', 'loss: no loss "square". Did you mean "squared"?'),
        ("= 200", '= 200\nloss = ["squared", "squared"]', "label"),
        ("= 200", '= 200\nspace = ["signl"]', 'Did you mean "signal"?'),
        ("= 200", '= 200\nwhen = "p > 3"', 'Write "$p"'),
        ("= 200", '= 200\nwhen = "$p + 1"', "is not true or false"),
        ("= 200", '= 200\nwhen = "$p > 9"', "no cell is left"),
        ("= 200", "= ", "not valid TOML"),
        ('"mle"', '"mel"', '[estimators] "MLE": no estimator "mel". Did you mean "mle"?'),
        ("a = 1", "positive = true", '[estimators] "JS": no option "positive". Did you mean "positive_part"?'),
        ("a = 1", 'a = "$q"', '[estimators] "JS": no factor "$q"'),
        ("a = 1", 'a = "$p^2"', 'Write "**"'),
        ("a = 1", "a = 1, grid = { c = [1] }", 'nothing uses "c"'),
        ("a = 1", 'a = "$p", grid = { p = [1] }', "already the name of a factor"),
        ("a = 1", "positive_part = 1", "should be true or false"),
        ('use = "james_stein", ', "", 'the key "use" is missing'),
        ('"mle"', '"rules.py:mine"', "there is no file"),
        ('"mle"', '{ use = "posterior_mean" }', 'the option "prior" is missing'),
        ('p = "$p"', 'p = "$p / 2"', "[model]: p = 1.5 should be a whole number. (At p = 3.)"),
        ('p = "$p"', "p = 3", "[grid]: p: nothing uses this factor"),
        ("[3, 5]", "[3, 3]", "repeated"),
        ("[3, 5]", "[]", "no levels"),
        ("[3, 5]", "[3, 100_000_000]", "past the limit"),
        ("[0, 1]", "{ from = 0, to = 1 }", 'takes "points"'),
        ("[0, 1]", "{ from = 0, to = 1, step = 1e-12 }", "past the limit"),
        ("[0, 1]", "[0, -1]", "[truth]: norm: -1 is outside"),
        ("signal = [0, 1]", "signal = [0, 1]\nestimate = [1]", "already the name of a column"),
        ('norm = "$signal"', 'theta = [0, "$signal"]', "a list of 2 does not fit"),
        ('norm = "$signal"', 'nrom = "$signal"', 'Did you mean "norm"?'),
        ("[estimators]", '[bayes_risk]\nF = "flat"\n[estimators]', '[bayes_risk] "F": this prior is improper'),
        ("[estimators]", '[report]\nx = "sgnal"\n[estimators]', 'Did you mean "signal"?'),
    ],
)
def test_a_mistake_is_reported_by_key_with_its_mend(tmp_path, old, new, message):
    (tmp_path / "s.toml").write_text(BASE.replace(old, new))
    with pytest.raises(rs.InputError, match=r"s\.toml: ") as caught:
        rs.load(tmp_path / "s.toml")
    assert message in str(caught.value)


def test_theta_and_priors_must_fit_the_model():
    keys = {"model": rs.models.Binomial(n=5), "estimators": {"MLE": "mle"}}
    with pytest.raises(rs.InputError, match=r"\[truth\]: theta: 1.5 is outside the model's range. Keep it in \[0, 1\]"):
        rs.Study(truth={"theta": 1.5}, **keys)
    with pytest.raises(rs.InputError, match=r'\[bayes_risk\] "N": '):
        rs.Study(bayes_risk={"N": rs.priors.Normal(mean=0, sd=1)}, **keys)


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    (tmp_path / "s.toml").write_bytes(BASE.replace("\n", "\r\n").encode("utf-8-sig"))
    pd.testing.assert_frame_equal(rs.load(tmp_path / "s.toml").run().risk, study().run().risk)


@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        ({"from": 0, "to": 1, "points": 11}, [k / 10 for k in range(11)]),
        ({"from": 0.3, "to": 0, "step": 0.1}, [0.3, 0.2, 0.1, 0]),
        ({"from": 0.01, "to": 1000, "points": 6, "spacing": "log"}, [0.01, 0.1, 1, 10, 100, 1000]),
        (np.array([2.5, 1]), [2.5, 1]),
        (7, [7]),
    ],
)
def test_ranges_are_exact_in_decimal(levels, expected):
    assert list(study(grid={"p": 3, "signal": levels}).run().risk.signal[::2]) == expected


def test_named_levels_bundle_values():
    grid = {"size": {"Small": {"p": 3, "sd": 2}, "Large": {"p": 9, "sd": 1}}}
    model = {"use": "normal_means", "p": "$size.p", "sd": "2 * $size.sd"}
    risk = study(grid=grid, model=model, truth={"norm": 0}, estimators={"MLE": "mle"}).run().risk
    assert risk[["size", "exact"]].values.tolist() == [["Small", 48], ["Large", 36]]


def test_when_leaves_cells_out_of_the_study_or_of_one_estimator():
    estimators = {"MLE": "mle", "JS": {"use": "james_stein", "when": "$p > 3"}}
    risk = study(when="$p > 3 or $signal == 1", estimators=estimators).run().risk
    assert risk[["p", "signal", "estimator"]].values.tolist() == [
        [3, 1, "MLE"],
        *([5, signal, label] for signal in (0, 1) for label in estimators),
    ]


def test_an_estimators_own_grid_makes_rivals():
    estimators = {"MLE": "mle", "JS": {"use": "james_stein", "a": "$c * ($p - 2)", "grid": {"c": [0.5, 1]}}}
    risk = study(estimators=estimators).run().risk.query("p == 5 and signal == 0")
    assert list(risk.estimator) == ["MLE", "JS (c=0.5)", "JS (c=1)"]
    np.testing.assert_allclose(risk[["c", "exact"]], [[np.nan, 5], [0.5, 2.75], [1, 2]])


def test_each_table_is_led_by_the_factors_that_it_depends_on():
    grid = {"tau": [1, 2], "p": [3, 5], "signal": [0, 1]}
    results = study(grid=grid, bayes_risk={"N": {"use": "normal", "mean": 0, "sd": "$tau"}}).run()
    tail = ["estimator", "loss", "estimate", "mcse", "lower", "upper", "exact", "replications", "failures", "status"]
    assert list(results.risk) == ["p", "signal", *tail]
    assert list(results.bayes_risk) == ["tau", "p", "prior", *tail]
    assert list(results.dominance)[:5] == ["p", "estimator", "rival", "loss", "verdict"]
    assert len(results.dominance) == 4


def test_space_names_what_dominance_is_judged_across():
    assert list(study(space=["p", "signal"]).run().dominance.compared_at) == [4, 4]
    assert set(study(space=[], replications=5000).run().dominance.verdict) == {"better", "worse"}


def test_labels_stay_text_on_disk_and_back(tmp_path):
    labels = ["NA", "=x+1", "$1 rule", "$p", "'quoted", "1e3", 'a,"b"\nc', "θ̂"]
    results = study(title="$p", estimators=dict.fromkeys(labels, "mle")).run(out=tmp_path)
    stored = rs.read_results(tmp_path)
    assert list(stored.risk.estimator[: len(labels)]) == labels
    for name in results.tables:
        pd.testing.assert_frame_equal(getattr(stored, name), getattr(results, name), check_exact=True)
    assert ",'=x+1," in (tmp_path / "risk.csv").read_text(encoding="utf-8")


def test_a_function_can_give_an_options_value(tmp_path):
    (tmp_path / "mine.py").write_text("def sds(p, rng):\n    return 1 + rng.random(p)\n")
    text = BASE.replace('p = "$p"', 'p = "$p"\nsd = { use = "mine.py:sds", p = "$p" }').partition("JS =")[0]
    (tmp_path / "s.toml").write_text(text)
    first, second = (rs.load(tmp_path / "s.toml").run().risk for _ in range(2))
    assert first.exact.between(first.p, 4 * first.p, inclusive="neither").all()
    assert first.equals(second) and first.exact.nunique() == 2


NAMED = {"Small": {"p": 3}, "Large": {"p": 9}}


@pytest.mark.parametrize(
    ("when", "kept"),
    [
        ("$size == 'Large'", ["Large"]),
        ("'Large' != $size", ["Small"]),
        ("$size in ['Small', 'Large']", ["Small", "Large"]),
        ("$size.p not in [3, 4]", ["Large"]),
    ],
)
def test_when_picks_levels_by_name_or_from_a_list(when, kept):
    model = {"use": "normal_means", "p": "$size.p", "sd": "2 if $size == 'Large' else 1"}
    risk = study(grid={"size": NAMED}, model=model, truth={"norm": 0}, estimators={"MLE": "mle"}, when=when).run().risk
    assert risk[["size", "exact"]].values.tolist() == [[name, {"Small": 3, "Large": 36}[name]] for name in kept]


def test_a_misspelt_level_in_a_condition_is_refused():
    with pytest.raises(rs.InputError, match=r'when: no level of "\$size" named "Larg". Did you mean "Large"'):
        study(grid={"size": NAMED}, when="$size != 'Larg'")


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"target": "theta[$k - 1]"}, [1, 9]),
        ({"target": "(-$k)**2 * theta[0]"}, [1, 16]),
        ({"target": "theta[0]", "loss": {"use": "weighted_squared", "weight": "theta**-$k"}}, [1 / 2, 1 / 4]),
        ({"target": "theta[0]", "loss": {"use": "weighted_squared", "weight": "3 * $k"}}, [3, 6]),
    ],
)
def test_a_formula_may_mix_factors_with_parameters(keys, expected):
    model, truth = rs.models.NormalMeans(p=2, sd=[1, 3]), {"theta": [2, 5]}
    risk = rs.Study(grid={"k": [1, 2]}, model=model, truth=truth, estimators={"MLE": "mle"}, **keys).run().risk
    assert (abs(risk.estimate - expected) < 4 * risk.mcse).all()


def test_arithmetic_needs_no_factor_where_a_number_is_due():
    model = {"use": "normal_means", "p": "2 * 3", "sd": "1 / sqrt(20)"}
    rule = {"use": lambda y, month: y * (month == "2020-11"), "month": "2020-11"}
    estimators = {"MLE": "mle", "Mine": rule, "Zero": lambda y: 0 * y}
    risk = study(grid={}, model=model, truth={"norm": "sqrt(7)"}, estimators=estimators).run().risk
    assert risk.exact[0] == pytest.approx(0.3)
    assert list(risk.estimate[1:]) == pytest.approx([risk.estimate[0], 7])


def test_an_object_takes_its_options_by_name():
    with pytest.raises(rs.InputError, match=r"as in Beta\(a=…, b=…\)"):
        rs.priors.Beta(2, 3)


def test_a_file_is_loaded_and_not_given_to_study():
    with pytest.raises(rs.InputError, match=r"use riskstudy\.load"):
        rs.Study("stein.toml")


@pytest.mark.parametrize("for_all", [False, True])
def test_the_fall_back_may_be_named_by_its_label(for_all):
    policy, broken = {"on_failure": "JS"}, {"use": lambda y: np.nan * y}
    estimators = {"Mine": broken if for_all else broken | policy, "JS": {"use": "james_stein", "a": "$p / 5"}}
    risk = study(grid={"p": [8, 9], "signal": 1}, estimators=estimators, **policy if for_all else {}).run().risk
    assert list(risk.estimate[::2]) == pytest.approx(list(risk.estimate[1::2]), rel=1e-3)
    with pytest.raises(rs.InputError, match='"JS" has its own "grid"'):
        study(estimators={"JS": {"use": "james_stein", "a": "$c", "grid": {"c": [1]}}}, **policy)


def test_a_named_level_can_be_a_whole_family():
    grid = {"noise": {"Skewed": {"name": "chi2", "df": 3}, "Normal": {"name": "norm"}}}
    model = {"use": "location", "family": "$noise", "n": 6}
    risk = study(grid=grid, model=model, truth={"theta": 0}, estimators={"Mean": "sample_mean"}).run().risk
    assert (abs(risk.estimate - [3**2 + 6 / 6, 1 / 6]) < 4 * risk.mcse).all()


def test_a_truth_whose_noise_would_be_rounded_away_is_refused():
    with pytest.raises(rs.InputError, match="rounding would hide the noise"):
        study(grid={"p": 3, "signal": [1, 1e17]})


@pytest.mark.parametrize("where", [{"truth": {"theta": 1}}, {"bayes_risk": {"Prior": rs.priors.Gamma(shape=2)}}])
def test_an_assumed_model_must_have_the_generators_size(where):
    def assuming(n):
        estimators = {"MLE": {"use": "mle", "model": rs.models.Poisson(n=n)}}
        return rs.Study(model=lambda theta, rng: rng.poisson(theta, 3), estimators=estimators, **where)

    assuming(3)
    with pytest.raises(rs.InputError, match=r'"MLE": model: it takes a list of 4 .* the generator gives 3'):
        assuming(4)


def test_an_assumed_model_must_have_the_same_shape_of_target():
    with pytest.raises(rs.InputError, match="the target is one number, but the true one is a vector of 3"):
        study(estimators={"Mean": {"use": "mle", "model": {"use": "normal", "n": "$p", "sd": 1}}})


def test_an_assumed_model_is_checked_at_every_true_value():
    def assuming(n):
        estimators = {"MLE": {"use": "mle", "model": {"use": "poisson", "n": n}}}
        keys = {"grid": {"n": [3, 9]}, "truth": {"theta": 1, "n": "$n"}, "estimators": estimators}
        return rs.Study(model=lambda theta, n, rng: rng.poisson(theta, n), **keys)

    assuming("$n")
    with pytest.raises(rs.InputError, match="the generator gives 9"):
        assuming(3)


def test_arithmetic_on_short_decimals_is_exact():
    keys = {"model": rs.models.NormalMeans(p=100), "estimators": {"Zero": lambda y: 0 * y}}
    grid, truth = {"a": [0.07, 0.1, 0.29], "b": [0.01, 0.2]}, {"theta": 1, "nonzero": "100 * $a + floor($b / 0.01)"}
    risk = study(grid=grid, truth=truth, when="$a + $b <= 0.3", **keys).run().risk
    assert list(risk.estimate) == [8, 27, 11, 30, 30]


@pytest.mark.parametrize(("text", "message"), [("sample_$p", "cannot be joined"), ("$p * q", '"q" is not a factor')])
def test_text_around_a_factor_is_explained(text, message):
    with pytest.raises(rs.InputError, match=message):
        study(estimators={"Rule": text})
