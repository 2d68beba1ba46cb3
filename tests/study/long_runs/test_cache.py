import random
import sqlite3
import sys
import time
from contextlib import closing

import numpy as np
import pytest

import riskstudy as rs
from riskstudy.study.cache.database import Database, Node

pytestmark = pytest.mark.usefixtures("cache_only")

STEIN = {
    "grid": {"norm": [0, 1, 3]},
    "model": {"use": "normal_means", "p": 3},
    "truth": {"norm": "$norm"},
    "bayes_risk": {"unit": {"use": "normal", "mean": 0, "sd": 1}},
    "estimators": {"MLE": "mle", "JS": "james_stein"},
    "replications": 40_000,
    "challenge": False,
}


def computed(results):
    return results.manifest["work"]["computed"]


@pytest.fixture
def rerun(tmp_path, text):
    """Runs a study on the cache, checks it against a run with none, and gives the replicates that it computed."""
    whole = {}  # The tables of runs that reused nothing, which need not be made again to compare with.

    def run(keys=STEIN, **changes):
        keys = {key: value for key, value in (keys | changes).items() if value is not None}
        results = rs.Study(**keys).run(workers=1, out=tmp_path / "out")
        if results.manifest["work"]["reused"]:
            assert text(results) == text(whole.get(repr(keys)) or rs.Study(**keys).run(workers=1))
        else:
            whole[repr(keys)] = results
        return computed(results)

    return run


def scalar(rule, **changes):
    model = {"use": "normal", "n": 4, "sd": 1}
    return {"model": model, "truth": {"theta": 0.5}, "estimators": {"rule": rule}, "replications": 50} | changes


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"method": "sobol", "replications": 2048},
        {"method": "exact"},
        {"precision": 0.004, "replications": None},
        {"keep": "estimates", "replications": 100},
        {"model": {"use": "binomial", "n": 9}, "truth": {"theta": "$norm / 4"}, "bayes_risk": None}
        | {"estimators": {"MLE": "mle", "odd": lambda x: {"estimate": 1 / int(x), "se": 1, "steps": x}}},
    ],
)
def test_a_rerun_computes_nothing(rerun, changes):
    assert rerun(**changes) > 0
    assert rerun(**changes) == 0


def test_only_new_cells_are_computed(rerun):
    rerun(bayes_risk=None)
    assert rerun(bayes_risk=None, estimators={"renamed": "james_stein", "MLE": "mle"}) == 0
    assert rerun(bayes_risk=None, grid={"norm": [2, 3, 0]}) == 2 * 40_000
    assert rerun(bayes_risk=None, estimators={"half": lambda y: y / 2, "MLE": "mle"}) == 3 * 40_000


def capped(theta, action):
    return np.minimum(np.abs(action - theta), 1).sum()


COUNTS = {"model": {"use": "binomial", "n": 9}, "truth": {"theta": 0.3}, "estimators": {"MLE": "mle"}}
RATE = {"model": {"use": "exponential", "n": 3}, "truth": {"theta": 2}, "estimators": {"MLE": "mle"}}
WITH_A_POLE = scalar("mle", target="1 / theta", replications=3000)


@pytest.mark.parametrize(
    "keys",
    [STEIN | {"regret": False, "replications": 2500}, scalar(np.median), COUNTS, RATE, WITH_A_POLE],
    ids=["radial", "looped", "counts", "heavy tail", "pole"],
)
def test_losses_may_be_reordered_renamed_or_removed_at_no_cost(rerun, keys):
    rerun(keys, loss=["squared", "absolute", capped])
    assert rerun(keys, loss=[capped, {"use": "absolute", "label": "L1"}, "squared"]) == 0
    assert rerun(keys, loss=["absolute", "squared"]) == 0
    assert rerun(keys, loss="absolute") == 0


@pytest.mark.parametrize("replications", [700, 3000])
def test_a_new_loss_is_scored_without_the_old(rerun, tmp_path, replications):
    log = tmp_path / "calls"

    def slow(theta, action):
        with log.open("a") as file:
            file.write("." * len(action))
        return np.abs(action - theta) ** 0.1

    old = {"use": slow, "vectorized": True}
    keys = scalar(np.median, replications=replications, loss=["squared", old])
    rerun(keys, loss=old)
    study = rs.Study(**keys)
    log.write_text("")
    study.run(workers=1, out=tmp_path / "out")
    assert len(log.read_text()) < 10  # The replay of three data sets, with its checks.
    assert rerun(keys) == rerun(keys, loss="squared") == 0


def test_a_new_loss_may_call_for_more_replications_than_the_old(rerun):
    keys = scalar("mle", replications=None, precision=0.005)
    assert rerun(keys, loss="absolute") < rerun(keys, loss=["squared", "absolute"])
    assert rerun(keys, loss=["absolute", "squared"]) == 0


def test_losses_from_different_runs_go_on_together(rerun):
    keys = scalar(np.median, replications=2048)
    rerun(keys, loss="squared")
    rerun(keys, loss=["absolute", "squared"])
    assert rerun(keys, loss=["absolute", "squared"], replications=3072) == 1024


def test_a_rule_that_takes_its_loss_from_the_study_is_run_again_when_that_changes(rerun):
    def keys(null):
        tested = {"use": "hypothesis", "null": null}
        return scalar("z_test", loss=["squared", tested])

    assert [rerun(keys(null)) for null in (0, 0.4, 0)] == [50, 50, 0]


def test_a_finished_run_drops_the_oldest_of_what_it_did_not_use(rerun, tmp_path, monkeypatch):
    rerun(scalar("mle"), seed=0)
    with closing(sqlite3.connect(tmp_path / "out/.riskstudy/cache.sqlite")) as connection:
        (size,) = connection.execute("SELECT sum(length(data)) FROM nodes").fetchone()
    monkeypatch.setattr("riskstudy.study.cache.cells._SPARE_BYTES", 1.5 * size)
    assert [rerun(scalar("mle"), seed=seed) for seed in (1, 2, 1, 2, 0)] == [50, 50, 0, 0, 50]


ON_COUNTS = """
    import sys, time
    from pathlib import Path
    def rule(x):
        range(x)
        time.sleep(0.003)
        here = Path(__file__).parent
        with (here / "calls").open("a") as file:
            file.write(f"{x} ")
        if x == 30 and sys.argv == ['stop']:
            raise KeyboardInterrupt
        return (x + float((here / "shift.txt").read_text())) / 40
"""


def test_a_slow_function_of_counts_goes_on_from_the_counts_that_it_has_done(project, text, monkeypatch):
    project.configure('rule = "rules.py:rule"')
    project.write("rules.py", ON_COUNTS)
    project.write("shift.txt", "1")
    monkeypatch.setattr("riskstudy.engine.trials.estimator._MOST_COUNTS", 2)
    keys = {"model": {"use": "binomial", "n": 39}, "grid": {"theta": [0.2, 0.6]}}
    study = project.load(**keys)
    monkeypatch.setattr(sys, "argv", ["stop"])
    with pytest.raises(KeyboardInterrupt):
        study.run(workers=1, out=project.out)
    sys.argv = []
    project.write("calls", "")
    results = study.run(workers=1, out=project.out)
    # The middle of the three stored runs is made again as a check.
    assert sorted(map(int, (project.folder / "calls").read_text().split())) == [*range(8, 16), *range(24, 40)]
    project.write("shift.txt", "2")
    changed = study.run(workers=1, out=project.out)
    monkeypatch.setattr("riskstudy.study.running.tabulate._SLOW_CALL", np.inf)
    assert text(changed) == text(study.run(workers=1))
    project.write("shift.txt", "1")
    assert text(changed) != text(results) == text(study.run(workers=1))


@pytest.mark.parametrize(
    "changes",
    [{"seed": 1}, {"loss": "absolute"}, {"level": 0.5}, {"model": {"use": "normal_means", "p": 3, "sd": 2}}],
)
def test_a_change_to_the_scenario_is_noticed(rerun, changes):
    assert rerun(replications=300) <= rerun(replications=300, **changes) + 300


def test_a_level_that_keeps_its_name_but_not_its_value_is_noticed(rerun):
    rerun(grid={"norm": {"far": {"r": 3}}}, truth={"norm": "$norm.r"})
    assert rerun(grid={"norm": {"far": {"r": 4}}}, truth={"norm": "$norm.r"}) == 2 * 40_000


def test_more_replications_cost_only_the_new_ones_and_fewer_again_cost_nothing(rerun):
    keys = scalar(np.median)
    assert rerun(keys, replications=1000) == 1000
    assert 4000 <= rerun(keys, replications=5000) <= 4000 + 1024
    assert rerun(keys, replications=1000) == 0
    assert rerun(keys, replications=5000) == 0


def test_a_slow_function_keeps_parts_of_a_block(rerun, monkeypatch):
    monkeypatch.setattr("riskstudy.study.running.work._TASK_SECONDS", 0.004)
    keys = scalar(lambda x: time.sleep(0.001) or x[0])
    rerun(keys, replications=28)
    assert rerun(keys, replications=45) == 17


def test_a_closure_and_a_global_are_noticed(rerun):
    def scaled(factor):
        return lambda x: factor * x.mean() if x[0] > 2 else x.mean()

    assert [rerun(scalar(scaled(factor))) for factor in (1, 2, 1)] == [50, 50, 0]
    notebook = {"__name__": "__main__", "weights": np.ones(4)}
    exec("def inner(x): return x @ weights if x[0] > 2 else 0\ndef rule(x): return inner(x)", notebook)
    assert [rerun(scalar(notebook["rule"])) for _ in range(2)] == [50, 0]
    notebook["weights"][1] = 2
    assert rerun(scalar(notebook["rule"])) == 50


def test_comments_docstrings_and_other_functions_do_not_count(project):
    project.configure('a = "rules.py:a"')
    project.write("rules.py", "memo = {}\ndef a(x):\n    memo[x[0]] = 1\n    return x[0]")
    project.run()
    project.configure('b = "rules.py:b"', 'a = "rules.py:a"')
    project.write(
        "rules.py",
        '''
        # A comment.
        memo = {}
        def b(x):
            memo[0] = 0
            return x[1]

        def a(x):
            """The first."""
            memo[x[0]] = 1  # Another.
            return x[0]
        ''',
    )
    assert computed(project.run()) == 400


@pytest.mark.parametrize(
    ("rules", "helper"),
    [
        ("from helper import K\ndef rule(x): return x[0] + K * (x[1] > 2.5)", "K = {}"),
        ("import helper\ndef rule(x): return helper.f(x)", "def f(x, k={}): return x[0] + k * (x[1] > 2.5)"),
        ("def rule(x):\n import helper\n return x[0] + helper.K * (x[1] > 2.5)", "K = {}"),
        ("import helper\ndef rule(x): return x[0] + getattr(helper, 'K') * (x[1] > 2.5)", "K = {}"),
        ("from helper import *\ndef rule(x): return x[0] + globals()['K'] * (x[1] > 2.5)", "K = {}"),
        (
            "from helper import Fit\ndef rule(x): return x[0] + Fit().k * (x[1] > 2.5)",
            "class Base:\n @property\n def k(self): return {}\nclass Fit(Base): pass",
        ),
        (
            "from helper import k\ndef rule(x): return x[0] + k() * (x[1] > 2.5)",
            "import functools\n@functools.cache\ndef k(): return {}",
        ),
    ],
)
def test_an_edit_to_a_helper_is_noticed_though_it_seldom_matters(project, text, rules, helper):
    project.configure('rule = "rules.py:rule"')
    project.write("rules.py", rules)
    project.write("helper.py", helper.format(1))
    before = project.run()
    assert computed(project.run()) == 0
    project.write("helper.py", helper.format(2))
    after = project.run()
    assert text(before) != text(after) == text(project.fresh())


READS = """
    from pathlib import Path
    def rule(x, above=-99):
        return x[0] + (x[1] > above and float(Path(__file__).with_name("shift.txt").read_text()))
"""


@pytest.mark.parametrize(
    ("options", "keys"),
    [(", above = 2.5, depends = ['shift.txt']", {}), (", above = 2.5", {"depends": "*.txt"}), ("", {})],
    ids=["named by the estimator", "named by the study", "seen to be read"],
)
def test_a_change_to_a_file_is_noticed(project, text, options, keys):
    project.configure(f'rule = {{ use = "rules.py:rule"{options} }}', 'mean = "sample_mean"')
    project.write("rules.py", READS)
    project.write("shift.txt", "1")
    study = project.load(**keys)
    before = study.run(out=project.out)
    project.write("shift.txt", "2")
    after = study.run(out=project.out)
    assert computed(after) == 400
    assert text(before) != text(after) == text(project.fresh())


def test_a_file_that_compiled_code_opens_is_noticed_by_replay_of_some_cells_and_then_all(project, text, monkeypatch):
    monkeypatch.setattr("riskstudy.study.running.recheck._REPLAY_SECONDS", 1e-9)
    project.configure('rule = "rules.py:rule"')
    project.write(
        "rules.py", "import pyarrow\ndef rule(x): return x[0] + float(pyarrow.OSFile(__file__ + '.txt').read())"
    )
    project.write("rules.py.txt", "1")
    project.run()
    assert computed(project.run()) == 0
    project.write("rules.py.txt", "2")
    assert text(project.run()) == text(project.fresh())


def test_a_missing_file_is_refused(project):
    project.configure('mean = "sample_mean"')
    with pytest.raises(rs.InputError, match=r"depends: there is no file .*absent\.csv"):
        project.load(depends=["absent.csv"])


def test_a_damaged_entry_alone_is_recomputed(rerun, tmp_path):
    rerun(replications=500)
    connection = sqlite3.connect(tmp_path / "out/.riskstudy/cache.sqlite")
    with connection:
        row, data = connection.execute("SELECT rowid, data FROM nodes").fetchone()
        connection.execute("UPDATE nodes SET data = ? WHERE rowid = ?", (data[:-9] + b"damaged!!", row))
    connection.close()
    assert [rerun(replications=500) for _ in range(2)] == [500, 0]


@pytest.mark.parametrize("seed", range(4))
def test_a_damaged_file_is_mended(rerun, tmp_path, seed):
    keys = STEIN | {"replications": 500, "bayes_risk": None}
    rerun(keys)
    chance = random.Random(seed)
    for path in (tmp_path / "out/.riskstudy").iterdir():
        data = path.read_bytes()
        at = chance.randrange(len(data) + 1) if seed else 0
        path.write_bytes(data[:at] + (chance.randbytes(9000) + data[at + 9000 :] if seed % 3 < 2 else b""))
    rerun(keys)
    assert rerun(keys) == 0


def test_after_a_full_disk_the_run_goes_on_from_the_last_save(rerun, tmp_path, monkeypatch):
    keys = STEIN | {"grid": {"norm": range(200)}, "replications": 300}
    opened = Database._open

    def on_a_small_disk(self):
        connection = opened(self)
        connection.execute("PRAGMA max_page_count = 100")
        return connection

    with monkeypatch.context() as patch:
        patch.setattr(Database, "_open", on_a_small_disk)
        patch.setattr("riskstudy.study.cache.cells._UNSAVED_SECONDS", 0)
        with pytest.raises(rs.InputError, match="disk is full"):
            rerun(keys)
    assert not (tmp_path / "out/risk.csv").exists()
    assert 0 < rerun(keys) < 400 * 300


def test_a_run_that_becomes_long_repeats_only_its_quick_rules(tmp_path):
    def run(replications):
        estimators = {"Quick": "mle", "Mine": {"use": lambda x: x[:, 0], "vectorized": True}}
        keys = {"model": rs.models.Normal(n=1, sd=1), "truth": {"theta": 0}, "estimators": estimators}
        return rs.Study(replications=replications, **keys).run(out=tmp_path, workers=1, progress=False)

    run(2**19)
    longer = run(2**20)
    assert longer.manifest["work"]["reused"] == 2**19
    assert longer.risk.estimate[0] == pytest.approx(longer.risk.estimate[1], rel=1e-12)


def test_what_is_known_may_be_taken_in_several_lots(rerun, monkeypatch):
    monkeypatch.setattr("riskstudy.study.running.estimate._MOST_HELD_BYTES", 1)
    first = rerun(replications=2**17)
    assert rerun(replications=2**18) == first


def test_a_file_that_changes_during_the_run_stops_it(project):
    project.configure('rule = { use = "rules.py:rule", depends = "log.txt" }')
    project.write("rules.py", "def rule(x):\n if x[0] > 3: open(__file__[:-8] + 'log.txt', 'w').close()\n return x[0]")
    project.write("log.txt", "1")
    with pytest.raises(rs.InputError, match="changed while the study ran"):
        project.run()


@pytest.mark.slow
def test_the_command_goes_on_from_pythons_cache_whatever_objects_a_function_uses(project):
    project.configure('rule = "rules.py:rule"')
    project.write(
        "rules.py",
        """
        import collections, dataclasses, enum, functools, logging, re, threading
        import numpy as np, pandas as pd
        from scipy import stats
        from scipy.stats import norm

        @dataclasses.dataclass(frozen=True)
        class Tuning:
            names: frozenset = frozenset({"a", "b", "c"})

        class Side(enum.Enum):
            LOW = 1

        Pair = collections.namedtuple("Pair", "a b")
        THINGS = [
            Tuning(), Side.LOW, Pair(1, 2), {"x", "y", 3}, re.compile("a"), logging.getLogger(__name__),
            threading.Lock(), stats.t(3), pd.DataFrame({"a": [1, 2], "b": ["u", "v"]}), np.random.default_rng(1),
            functools.partial(np.quantile, q=0.3), np.vectorize(lambda v: v), stats.trim_mean, np.random.normal,
        ]

        def rule(x):
            return x[0] + len(THINGS) + (norm.ppf(0.3) + THINGS[7].cdf(1) if x[0] > 2 else 0)
        """,
    )
    project.write("study.toml", "isolate = false" + (project.folder / "study.toml").read_text())
    project.run()
    # Another process has other addresses, and another order for its sets.
    assert "Reused 400 of 400 " in project.start("--workers", "1").communicate()[1]
    assert rs.read_results(project.out).manifest["work"] == {"computed": 0, "reused": 400}


def test_damage_to_one_page_loses_only_the_nodes_near_it(tmp_path):
    nodes = [Node(f"{number:04}", 0, 8, 8, bytes(900)) for number in range(1000)]
    database = Database(path := tmp_path / "cache.sqlite")
    database.write([(node, True) for node in nodes])
    database.close()
    with path.open("r+b") as file:
        file.seek(100 * 4096)
        file.write(b"damage" * 600)
    found = [database.read(node.cell) == [node] for node in nodes]
    database.close()
    assert 980 < sum(found) < 1000
