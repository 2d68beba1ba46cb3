import gc
from functools import cache

import pytest
from hypothesis import settings

import riskstudy as rs
from riskstudy.study.starter import shipped

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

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
def experiment():
    """The results of a shipped study, by its name. Each is run once, so leave its tables as they are."""
    return cache(lambda name: rs.load(shipped()[name]).run(workers=1, progress=False))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Keep tests that share work in one process of pytest-xdist: those of a file, and those of the shipped studies."""
    for item in items:
        group = "experiments" if "experiment" in item.fixturenames else item.nodeid.partition("::")[0]
        item.add_marker(pytest.mark.xdist_group(group))
