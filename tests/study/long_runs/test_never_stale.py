"""A rerun gives the tables of a fresh run, whatever has changed, and computes nothing if nothing has."""

import functools
import os
import random
import sys
from importlib import invalidate_caches

import pytest
from scipy import stats

from riskstudy.core.packages import is_installed

ONE_DRAW = {"model": {"use": "normal", "n": 1, "sd": 1}, "grid": {"theta": [0]}, "replications": 1000}


def computed(results):
    return results.manifest["work"]["computed"]


def assert_risk_of_clipping(results, c):
    """E min(x², c²) for a standard normal x: 0.995 at c = 3, and 0.778 at 1.5."""
    (row,) = results.risk.itertuples()
    exact = stats.chi2.cdf(c**2, 3) + c**2 * stats.chi2.sf(c**2, 1)
    assert abs(row.estimate - exact) < 4 * row.mcse


def clipping(project, c, top=""):
    """A rule that asks for `c` only beyond 1.5, where none of the first few data sets lie."""
    project.configure('rule = "rules.py:rule"')
    imports = "import functools, importlib, os, sqlite3, subprocess, numpy as np\nfrom pathlib import Path"
    rule = f"def rule(x):\n if abs(x[0]) < 1.5: return x[0]\n c = float({c})\n return x[0].clip(-c, c)"
    project.write("rules.py", f"{imports}\n{top}\n{rule}")


@pytest.fixture
def follows(project, monkeypatch, cache_only):
    """Checks that the risk follows `set_c`, and gives what an unchanged rerun then computes."""
    monkeypatch.chdir(project.folder)

    def check(set_c, **keys):
        for c in (3, 1.5):
            set_c(c)
            assert_risk_of_clipping(results := project.run(**ONE_DRAW | keys), c)
            assert computed(results) == 1000
        return computed(project.run(**ONE_DRAW | keys))

    return check


@pytest.mark.parametrize(
    ("c", "top"),
    [
        ("Path(__file__).with_name('c.txt').read_text()", ""),
        ("np.loadtxt('c.txt')", ""),
        ("os.environ['CLIP']", ""),
        ("dict(os.environ)['CLIP']", ""),
        ("read()", "@functools.cache\ndef read(): return Path('c.txt').read_text()\nread()"),
        ("3 if os.path.exists('named/3') else 1.5", ""),
        ("os.listdir('named')[0]", ""),
    ],
)
def test_what_a_function_reads_on_rare_data_is_noticed(project, follows, monkeypatch, c, top):
    def set_c(value):
        project.write("c.txt", str(value))
        monkeypatch.setenv("CLIP", str(value))
        (project.folder / "named/3").unlink(missing_ok=True)
        project.write(f"named/{value}", "")

    clipping(project, c, top)
    assert follows(set_c) == 0


def test_what_a_memo_read_in_a_worker_is_noticed(project, follows, capsys):
    clipping(project, "read()", "@functools.cache\ndef read(): return Path('c.txt').read_text()")
    assert follows(lambda c: project.write("c.txt", str(c)), isolate=True) == 0
    assert capsys.readouterr().err.splitlines() == [
        "Reused 0 of 1,000 replicates from the cache. Not reused where the file c.txt has changed.",
        "Reused 1,000 of 1,000 replicates from the cache. To compute everything again, use --fresh.",
    ]


def test_what_a_users_class_reads_is_noticed(project, follows):
    project.configure('rule = "rules.py:Clip"')
    project.write(
        "rules.py",
        """
        import pathlib, riskstudy as rs
        from riskstudy.estimators.base import Rule
        class Clip(rs.Estimator):
            def rule(self, problem):
                c = float(pathlib.Path("c.txt").read_text())
                return Rule(lambda x: x[:, 0].clip(-c, c), reads="observations")
        """,
    )
    assert follows(lambda c: project.write("c.txt", str(c))) == 0


@pytest.mark.parametrize(
    ("c", "top", "again"),
    [
        ("f(0)", "f = np.frompyfunc(lambda _: {}, 1, 1)", 1000),
        ("held.c", "import threading\nheld = threading.local()\nheld.c = {}", 1000),
        ("lazy.c()", "class Lazy:\n def __reduce__(self): raise TypeError\nlazy = Lazy()\nlazy.c = lambda: {}", 1000),
        ("held.c", "class Shy:\n def __getstate__(self): return 1\nheld = Shy()\nheld.c = {}", 0),
        ("Limits.c()", "class Limits:\n @classmethod\n def c(cls): return {}", 0),
    ],
)
def test_what_hides_its_state_is_run_again(project, follows, c, top, again):
    assert follows(lambda value: clipping(project, c, top.format(value))) == again


def test_a_function_that_runs_a_program_is_reused_only_if_it_says_what_that_reads(project, follows):
    clipping(project, "ask()", "@functools.cache\ndef ask(): return subprocess.check_output(['cat', 'c.txt'])")
    assert follows(lambda c: project.write("c.txt", str(c))) == 1000
    assert follows(lambda c: project.write("c.txt", str(c)), depends="c.txt") == 0


@pytest.fixture(params=["site-packages", "target"])
def install(project, monkeypatch, request):
    """Installs a package with no `__version__`. It takes c from another, on which it does not say that it depends."""
    home = project.folder / request.param
    project.write(home / "outer/__init__.py", "def c():\n from inner.values import C\n return C")
    monkeypatch.syspath_prepend(home)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for name in ("outer", "inner", "inner.values"):
            sys.modules.pop(name, None)
        invalidate_caches()

    def upgrade(c):
        project.write(home / "inner/__init__.py", "")
        project.write(home / "inner/values.py", f"C = {c}")
        for old in home.glob("*.dist-info"):
            old.rename(home / f"inner-{c}.dist-info")
        project.write(home / f"inner-{c}.dist-info/METADATA", f"Name: inner\nVersion: {c}")
        project.write(home / f"inner-{c}.dist-info/RECORD", "inner/__init__.py,,\ninner/values.py,,")
        forget()

    yield upgrade
    forget()


@pytest.mark.parametrize("isolate", [False, True], ids=["here", "in a worker that is kept"])
@pytest.mark.slow
def test_the_upgrade_of_a_dependency_is_noticed(project, follows, install, isolate):
    clipping(project, "outer.c()", "import outer")
    assert follows(install, isolate=isolate) == 0


def test_beside_an_installed_package_only_its_recorded_files_are_a_librarys(project):
    project.write("library-1.dist-info/RECORD", 'library/__init__.py,,\n"data/a,b.csv",,\n../../bin/tool,,')
    names = ["library", "library/__init__.py", "data/a,b.csv", "data/own.csv", "rules.py", "."]
    assert [is_installed(str(project.folder / name)) for name in names] == [True] * 3 + [False] * 3


def test_code_too_large_to_read_through_is_never_taken_as_unchanged(project, monkeypatch, cache_only):
    monkeypatch.setattr("riskstudy.study.fingerprint._MOST_FUNCTIONS", 2)
    project.configure('rule = "rules.py:rule"')
    project.write("rules.py", "def a(x): return x[0]\ndef b(x): return a(x)\ndef rule(x): return b(x)")
    assert [project.run().manifest["work"]["reused"] for _ in range(2)] == [0, 0]


def test_a_missing_file_that_a_fallback_covered_is_tried_again(project, cache_only):
    clipping(project, "Path(__file__).with_name('c.txt').read_text()")
    assert project.run(**ONE_DRAW, on_failure="mle").failures.occurrences.sum() > 100
    project.write("c.txt", "1.5")
    assert project.run(**ONE_DRAW, on_failure="mle").failures.empty


def test_a_lack_of_memory_is_never_kept(project, cache_only):
    clipping(project, "fail()", "def fail(): raise MemoryError")
    assert [computed(project.run(**ONE_DRAW, on_failure="drop")) for _ in range(2)] == [1000, 1000]


def test_only_the_cells_that_read_a_file_are_run_again_and_fresh_runs_all(project, cache_only):
    project.configure('a = "rules.py:a"', 'b = "rules.py:b"')
    project.write(
        "rules.py",
        """
        import pathlib, tempfile
        def a(x): return x[0] + float(pathlib.Path(__file__ + ".txt").read_text())
        def b(x):
            with tempfile.TemporaryDirectory() as scratch:
                pathlib.Path(scratch, "x").write_text(str(x[1]))
                return float(pathlib.Path(scratch, "x").read_text())
        """,
    )
    for shift, work in (("1", 80), ("2", 40), ("2", 0)):
        project.write("rules.py.txt", shift)
        assert computed(project.run(replications=20)) == work
    assert computed(project.load(replications=20).run(1, project.out, fresh=True)) == 80


def test_a_notebooks_memo_does_not_pass_its_old_value_to_a_later_session(project, cache_only):
    def session():
        read = functools.cache(lambda: float((project.folder / "c.txt").read_text()))
        return lambda x: x[0].clip(-read(), read())

    project.configure()
    project.write("c.txt", "3")
    first = session()
    for rule, c in ((first, 3), (first, 3), (session(), 1.5)):
        assert_risk_of_clipping(project.run(**ONE_DRAW, estimators={"rule": rule}), c)
        project.write("c.txt", "1.5")


def test_depending_on_the_whole_folder_leaves_out_its_results(project):
    clipping(project, "3")
    assert [computed(project.run(**ONE_DRAW, depends=["."])) for _ in range(2)] == [1000, 0]


def test_recording_leaves_the_os_module_as_it_was(project):
    before = os.stat, os.getcwd, type(os.environ)
    clipping(project, "os.environ['ABSENT']")
    project.fresh(**ONE_DRAW)
    assert (os.stat, os.getcwd, type(os.environ)) == before


RULES = """
    import os, pathlib, helper
    def rule(x):
        if x[0] < 1.6:
            return x.mean()
        shift = float(pathlib.Path(__file__).with_name("data.txt").read_text()) if x[1] > 0 else 0
        return {} * helper.scale() + shift + (float(os.getenv("SHIFT", 0)) if x[2] > 0 else 0)
"""


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.slow
def test_after_random_edits_a_rerun_has_the_tables_of_a_fresh_run(project, text, monkeypatch, cache_only, seed):
    chance, keys = random.Random(seed), {"replications": 300}
    edits = [
        lambda: project.write("rules.py", RULES.format(chance.randrange(3))),
        lambda: project.write("helper.py", f"def scale(): return {chance.randrange(1, 4)}"),
        lambda: project.write("data.txt", str(chance.randrange(3))),
        lambda: monkeypatch.setenv("SHIFT", str(chance.randrange(3))),
        lambda: keys.update(grid={"theta": chance.sample([-0.5, 0, 0.5], 2)}),
        lambda: keys.update(
            loss=chance.sample(["squared", "absolute", {"use": "linex", "c": 1}], chance.randint(1, 2))
        ),
        lambda: keys.update(replications=chance.choice([300, 1024, 1100])),
    ]
    project.configure('rule = "rules.py:rule"')
    for edit in edits:
        edit()
    for edit in chance.sample(edits, len(edits)) + chance.choices(edits, k=3):
        edit()
        assert text(project.run(**keys)) == text(project.fresh(**keys))
    assert computed(project.run(**keys)) == 0
