import gc
import os
from functools import cache

import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers

# Each process of pytest-xdist has one core, so further BLAS threads would only spin. Set before NumPy is imported.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")
# Hypothesis would parse each imported module of ours for constants to try. That takes seconds, and makes a test's
# examples depend on which tests ran before it.
providers.is_local_module_file = lambda _: False

# At its default pace the collector takes a tenth of the suite's time, in walking the libraries' objects.
_USUAL_PACE = gc.get_threshold()
gc.set_threshold(100_000)


@pytest.fixture
def usual_collector():
    """The collector at the pace that users have, for tests that measure memory."""
    before = gc.get_threshold()
    gc.set_threshold(*_USUAL_PACE)
    yield
    gc.set_threshold(*before)


@pytest.fixture(scope="session")
def shipped_study():
    """A shipped study, by its name, with no search off its grid."""
    import riskstudy as rs
    from riskstudy.study.starter import shipped

    return cache(lambda name: rs.load(shipped()[name], challenge=False))


@pytest.fixture(scope="session")
def experiment(shipped_study):
    """The results of a `shipped_study`. Each is run once, so leave its tables as they are."""
    return cache(lambda name: shipped_study(name).run(workers=1, progress=False))


def group_of(item):
    """Tests that share shipped studies, a report's studies or warm workers are one group. So is any other file."""
    if "shipped_study" in item.fixturenames:
        return "experiments"
    folder = item.path.parent.name
    return folder if folder in ("cli", "long_runs", "report") else item.nodeid.partition("::")[0]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark the tests of shipped studies as slow, and keep each group in one process of pytest-xdist."""
    for item in items:
        if "shipped_study" in item.fixturenames:
            item.add_marker(pytest.mark.slow)
        if not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(group_of(item)))


def pytest_sessionfinish():
    gc.freeze()  # Or pytest and Python would each walk every object on their way out.
