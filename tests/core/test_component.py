import pickle

import numpy as np
import pytest

import riskstudy as rs
from riskstudy.estimators.base import Estimator
from riskstudy.study.catalogue import KINDS, option_docs

EVERY = [cls for kind in KINDS.values() for cls in dict.fromkeys(kind.catalogue().values())]


@pytest.mark.parametrize("cls", EVERY, ids=lambda cls: f"{cls.kind}-{cls.config_name()}")
def test_every_component_and_option_is_described(cls):
    assert cls.__doc__.splitlines()[0].endswith(".")
    assert [name for name, doc in option_docs(cls).items() if not doc] == []


def test_a_name_a_table_and_an_object_give_the_same_component():
    made = rs.estimators.JamesStein(a=3, center=np.array([1.0, 2.0]))
    assert Estimator.parse({"use": "James_Stein", "a": 3.0, "center": [1, 2]}) == made
    assert Estimator.parse({"use": rs.estimators.JamesStein(a=3), "center": (1, 2)}) == made
    assert Estimator.parse(made.spec()) == made == pickle.loads(pickle.dumps(made))


def test_a_default_that_is_spelt_out_has_the_same_streams():
    assert rs.models.NormalMeans(p=3, sd=1).spec() == rs.models.NormalMeans(p=3.0).spec()


def test_naming_a_file_does_not_load_it():
    """A report reads the config of stored results, whose files may be gone."""
    assert rs.Model.named_by("gone.py:generate").wraps_function
