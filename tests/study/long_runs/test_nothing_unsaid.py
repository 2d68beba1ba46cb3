"""Slips on rare branches, errors in users' functions, secrets, and data sets of very different sizes."""

import cProfile
import json
import os
import pstats
import sys
import tracemalloc
import warnings
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

import riskstudy as rs
from riskstudy.core.privacy import Redactor, is_secret
from riskstudy.report.write import write_report

NORMAL = {"model": {"use": "normal", "n": 1, "sd": 1}, "truth": {"theta": 0}, "replications": 1000}


@pytest.mark.parametrize(
    ("rules", "said"),
    [
        ("def rule(x, c=[3]):\n if x[0] > 2.5: c[0] = 1\n return x[0].clip(-c[0], c[0])", "a default argument of rule"),
        ("C = 3\ndef rule(x):\n global C\n if x[0] > 2.5: C = 1\n return x[0].clip(-C, C)", '"C" in rules.py'),
        ("class K: c = 3\ndef rule(x):\n if x[0] > 2.5: K.c = 1\n return x[0].clip(-K.c, K.c)", '"K" in rules.py'),
        (
            "import random\nR = random.Random(1)\ndef rule(x): return R.random() if x[0] > 2.5 else 0",
            '"R" .* generator',
        ),
    ],
)
def test_state_that_moves_on_rare_data_is_named(project, rules, said):
    project.configure('rule = "rules.py:rule"')
    project.write("rules.py", rules)
    study = project.load(grid={"theta": [0]}, replications=1000)
    with pytest.raises(rs.InputError, match=said):
        study.run(workers=1)


def test_a_coin_that_is_tossed_at_one_count_is_noticed_in_a_worker_too(project):
    project.configure('test = "rules.py:test"')
    project.write(
        "rules.py",
        """
        import numpy as np
        COIN = np.random.default_rng(0)
        def test(x):
            return {"reject": x > 310 or (x == 310 and COIN.random() < 0.9)}
        """,
    )
    study = project.load(model={"use": "binomial", "n": 600}, grid={"theta": [0.5]}, isolate=True)
    with pytest.raises(rs.InputError, match=r'"COIN" in rules\.py is a random generator that moves'):
        study.run(workers=1)


def test_a_memo_a_counter_and_a_generator_that_is_seeded_for_each_call_are_allowed(text):
    memo, calls, own = {}, [0], np.random.RandomState()

    def rule(x):
        calls[0] += 1
        own.seed(1)
        return memo.setdefault(round(x[0], 1), round(x[0], 1)) + own.rand()

    def plain(x):
        return round(x[0], 1) + np.random.RandomState(1).rand()

    kept, expected = (rs.Study(**NORMAL | {"replications": 50}, estimators={"a": f}).run() for f in (rule, plain))
    assert text(kept) == text(expected)


def test_a_generator_that_seeds_halfway_is_refused():
    def generate(theta):
        design = np.random.normal(size=3)  # noqa: NPY002
        np.random.seed(1)  # noqa: NPY002
        return design, np.random.normal(theta, size=3)  # noqa: NPY002

    with pytest.raises(rs.InputError, match="generate seeds a global generator"):
        rs.Study(model=generate, truth={"theta": 0}, estimators={"mean": lambda data: data[1].mean()})


def leaves_on_rare_data(theta, rng):
    x = rng.normal(theta, size=1)
    return sys.exit() if x[0] > 2.9 else x


class Raising(rs.Loss):
    def __call__(self, theta, action):
        return {}["weight"] if action.max() > 2.9 and len(action) > 100 else (action - theta) ** 2


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"loss": lambda theta, action: sys.exit(0) if action > 2.9 else 1.0}, "<lambda>, .* called sys.exit"),
        ({"model": leaves_on_rare_data}, "leaves_on_rare_data, .* called sys.exit"),
        ({"target": lambda theta: sys.exit(0)}, "<lambda>, .* called sys.exit"),
        ({"bayes_risk": {"mine": lambda theta: sys.exit("no")}}, r"<lambda>, .* called sys.exit\(no\)"),
        ({"truth": {"theta": lambda: sys.exit(0)}}, "<lambda>, .* called sys.exit"),
        ({"loss": Raising()}, "__call__, .* failed: KeyError: 'weight'"),
    ],
)
def test_an_exit_or_an_error_in_any_function_names_it(keys, said):
    with pytest.raises(rs.InputError, match=rf"test_nothing_unsaid\.py:{said}"):
        rs.Study(**NORMAL | {"replications": 3000} | keys, estimators={"mean": "sample_mean"}).run(workers=1)


@pytest.mark.slow
def test_a_crash_in_steins_estimate_is_reported():
    def fragile(y):
        return os._exit(1) if abs(y).max() > 5 else y / 2

    keys = {"model": {"use": "normal_means", "p": 3}, "truth": {"norm": 0}, "replications": 40}
    results = rs.Study(**keys, estimators={"a": fragile}, sure=True, isolate=True).run(workers=1)
    assert (results.risk.status[0], results.sure.message[0]) == ("ok", "it fails on some data")


@pytest.mark.parametrize("stored", [False, True])
def test_a_failure_in_the_last_setting_is_told_at_the_start(tmp_path, cache_only, capsys, stored):
    def rule(x):
        print(end=".", file=sys.stderr)
        return x[0] if len(x) < 3 else x[3]

    keys = {"grid": {"n": [1, 2, 3]}, "model": {"use": "normal", "n": "$n", "sd": 1}}
    assert rs.Study(**NORMAL | keys, estimators={"mine": rule}).run(1, tmp_path if stored else None).failed
    calls, _, message = capsys.readouterr().err.partition('"mine" failed on each of its first 3 data sets, at n = 3: ')
    assert len(calls) < 200  # The run makes 3,000.
    assert message.startswith("IndexError")


@pytest.mark.parametrize("line", ['Trim0.2 = { use = "sample_mean" }', 'Trim0.2 = "mle"'])
def test_a_label_with_a_dot_is_told_to_be_quoted(project, line):
    project.configure(line)
    with pytest.raises(rs.InputError, match=r'needs quotes\. Write "Trim0\.2" ='):
        project.load()


def test_the_report_and_the_manifest_hold_no_secret_and_no_outside_path(project, tmp_path_factory):
    outside = tmp_path_factory.mktemp("jane doe") / "weights.csv"
    project.configure(f'mine = {{ use = "rules.py:rule", api_key = "sk-12345678", file = "{outside}" }}')
    project.write(
        "rules.py",
        """
        def rule(x, api_key, file):
            if x[0] > 2: open(file)
            if x[0] < -1: raise ValueError(f"{__file__} was refused {api_key}")
            return x[0]
        def loss(theta, action, password): return 1.0
        """,
    )
    loss = {"use": "rules.py:loss", "password": "sk-1"}
    results = project.load(loss=loss, grid={"theta": [0]}).run(1, project.out, report=write_report)
    assert set(results.failures.message) == {
        "FileNotFoundError: [Errno 2] No such file or directory: '…/weights.csv'",
        "ValueError: rules.py was refused (hidden)",
    }
    assert (
        json.loads((project.out / "manifest.json").read_text())["config"]["estimators"]["mine"]["api_key"] == "(hidden)"
    )
    for path in [*project.out.glob("*.*"), *project.out.glob("tables/*")]:
        if path.is_file():
            assert not any(each in path.read_text() for each in ("sk-1", "jane", str(project.folder)))


@pytest.mark.parametrize(
    ("given", "sent"),
    [
        (r"no file 'C:\\Users\\Jane Doe\\c.txt'", "no file '…/c.txt'"),
        ("../private/rules.py:fit", "…/rules.py:fit"),
        ("in /usr/lib/x.py, line 3", "in …/x.py, line 3"),
        ("https://me:pw@example.org/a/b?token=abc&n=1", "https://(hidden)@example.org/a/b?token=(hidden)&n=1"),
        ("$a /$b/2 and/or 1/3", "$a /$b/2 and/or 1/3"),
    ],
)
def test_text_is_made_fit_to_send(tmp_path, given, sent):
    assert Redactor(tmp_path, {})(given) == sent


def test_levels_that_are_outside_paths_are_shortened_and_stay_distinct():
    rule = {"use": lambda x, file: x[0] + len(file), "file": "$file"}
    files = ["/home/jane/a/y.csv", "/home/jane/bb/y.csv"]
    results = rs.Study(**NORMAL | {"replications": 9}, grid={"file": files}, estimators={"a": rule}).run()
    assert list(results.risk.file) == ["…/y.csv (2)", "…/y.csv"]
    assert "jane" not in repr([results.layout, results.manifest])


def test_names_of_secrets_are_told_from_those_of_statistics():
    assert all(map(is_secret, ["api_key", "APIKEY", "dbPassword", "HF_TOKEN", "aws_secret_access_key", "auth"]))
    assert not any(map(is_secret, ["key", "n_tokens", "author", "passes", "sort_key"]))


@dataclass
class Sample:
    y: np.ndarray


def peak_and_risks(wrap, sizes, vectorized=False):
    def one(theta, n, rng):
        return wrap(theta + rng.random(n))

    def many(theta, n, rng, size):
        return theta + rng.random((size, n))

    study = rs.Study(
        model={"use": many, "vectorized": True} if vectorized else one,
        grid={"n": sizes},
        truth={"theta": 0, "n": "$n"},
        estimators={"first": lambda data: getattr(data, "y", data)[0]},
        replications=200,
    )
    tracemalloc.start()
    try:
        risks = study.run(workers=1).risk.sort_values("n").estimate.tolist()
        return tracemalloc.get_traced_memory()[1], risks
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("vectorized", [False, True])
def test_memory_and_numbers_do_not_turn_on_the_order_of_sizes(vectorized):
    (up, risks), (down, same) = (peak_and_risks(np.asarray, n, vectorized) for n in ([10, 50_000], [50_000, 10]))
    assert risks == same
    assert max(up, down) < 20e6  # All 200 data sets take 80 MB.


@pytest.mark.parametrize("wrap", [Sample, lambda y: SimpleNamespace(y=y)])
def test_memory_is_as_low_for_a_data_set_of_any_type(wrap):
    assert peak_and_risks(wrap, [50_000])[0] < 20e6


def test_the_work_of_a_cached_rerun_grows_no_faster_than_the_number_of_estimators(tmp_path, cache_only):
    def calls(count):
        rule = {"use": "posterior_mean", "prior": {"use": "normal", "mean": 0, "sd": "$s"}}
        study = rs.Study(**NORMAL, estimators={"a": rule | {"grid": {"s": list(range(1, count + 1))}}})
        study.run(1, tmp_path)
        with cProfile.Profile() as profile:
            study.run(1, tmp_path)
        return pstats.Stats(profile).total_calls

    assert calls(120) < 4 * calls(30)


@pytest.mark.parametrize("method", ["monte_carlo", "exact"])
def test_a_memo_whose_first_call_warns_and_leaves_a_file_open_is_allowed(tmp_path, method):
    (path := tmp_path / "factor.txt").write_text("0.5")
    memo = {}

    def rule(x):
        if (key := float(np.round(x[0]))) not in memo:
            warnings.warn("reading the factor", stacklevel=1)
            memo[key] = float(path.open().read())
        return memo[key] * x[0]

    model = {"use": "normal", "n": 1, "sd": 1}
    results = rs.Study(model=model, truth={"theta": 0}, estimators={"Half": rule}, method=method).run(workers=1)
    assert results.risk.lower[0] < 0.25 < results.risk.upper[0]
    assert not results.failures.message.str.contains("unclosed").any()
