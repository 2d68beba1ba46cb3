import gc
import sys

import numpy as np
import pytest

import riskstudy as rs
from riskstudy.core.functions import UserFunction
from riskstudy.core.workspace import forget_files


def function(project, reference="rules.py:rule"):
    return UserFunction.of(reference, project.folder)


@pytest.mark.parametrize(
    ("imports", "place"),
    [
        ("from helper import K", "helper.py"),
        ("from tools.deep import K", "tools/deep.py"),
        ("import tools.deep as deep; K = deep.K", "tools/deep.py"),
        ("import tools.deep; K = tools.deep.K", "tools/deep.py"),
        ("from package import K", "package/inner.py"),
        ("from statistics import K", "statistics.py"),
        ("import os, sys; sys.path.append(os.path.dirname(__file__) + '/../lib'); from far import K", "../lib/far.py"),
    ],
)
def test_two_studies_have_their_own_helpers_and_edits_are_read(project, imports, place):
    path = sys.path[:]
    for study, value in (("a", 1), ("b", 2)):
        project.write(f"{study}/study/rules.py", f"{imports}\ndef rule(): return K")
        project.write(f"{study}/study/package/__init__.py", "from .inner import K")
        project.write(f"{study}/study/{place}", f"K = {value}")
    first, second = (function(project, f"{study}/study/rules.py:rule") for study in "ab")
    project.write(f"a/study/{place}", "K = 30")
    assert (first(), second(), function(project, "a/study/rules.py:rule")()) == (1, 2, 30)
    assert sys.path == path


def test_an_import_within_a_function_gives_the_text_that_was_loaded(project):
    project.write("rules.py", "def rule():\n from helper import K\n return K")
    project.write("helper.py", "K = 1")
    rule = function(project)
    project.write("helper.py", "K = 2")
    assert rule() == 1


def test_files_of_one_folder_share_their_helpers(project):
    project.write("helper.py", "import dataclasses\n@dataclasses.dataclass\nclass Data:\n x: 'int'")
    project.write("makes.py", "from helper import Data\ndef make(): return Data(1)")
    project.write("rules.py", "from helper import Data\ndef rule(data): return isinstance(data, Data)")
    assert function(project)(function(project, "makes.py:make")())


def test_a_file_named_after_a_library_imports_the_library(project):
    project.write("numpy.py", "import numpy\ndef rule(): return numpy")
    assert function(project, "numpy.py:rule")() is np


def test_draws_made_on_loading_are_repeatable_and_leave_the_global_generator_alone(project):
    project.write("rules.py", "import numpy as np\nW = np.random.rand()\ndef rule(): return W")
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    first = function(project)()
    forget_files()
    assert function(project)() == first
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002


@pytest.mark.parametrize(("helper", "message"), [("\n1 / 0", "ZeroDivisionError"), ("\ndef (", "SyntaxError")])
def test_a_mistake_in_a_helper_is_placed_there(project, helper, message):
    project.write("rules.py", "import helper")
    project.write("helper.py", helper)
    with pytest.raises(rs.InputError, match=f"helper.py, line 2: {message}"):
        function(project)


def test_modules_go_with_their_last_function(project):
    project.write("rules.py", "def rule(): pass")
    name = function(project).call.__module__
    forget_files()
    gc.collect()
    assert name not in sys.modules
