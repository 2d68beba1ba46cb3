"""Users' functions, given as objects or as "file.py:name"."""

import copy
import inspect
import re
import traceback
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import numpy as np
from pydantic import PlainValidator

from riskstudy.core.errors import InputError, unknown
from riskstudy.core.packages import is_installed
from riskstudy.core.workspace import Workspace, forget_files, workspace_at

_REFERENCE = re.compile(r"(?P<file>.+\.py):(?P<name>\w+)")


def names_function(value: object) -> bool:
    """Whether `value` is a function, or text of the form "file.py:name"."""
    return bool(_REFERENCE.fullmatch(value)) if isinstance(value, str) else callable(value)


class UserFunction:
    """A user's function, with the name that it goes by in messages and in the keys of random streams."""

    def __init__(
        self, call: Callable[..., Any], name: str, path: Path | None = None, workspace: Workspace | None = None
    ) -> None:
        self.call, self.name, self.path, self.workspace = call, name, path, workspace
        self.draws_globally = frozenset[str]()
        """The global generators that it has been seen to use: "numpy" and "python"."""

    @classmethod
    def of(cls, value: Any, folder: Path = Path()) -> "UserFunction":
        """Wrap a function, or load "file.py:name" from `folder`."""
        if isinstance(value, cls):
            return value
        if callable(value):
            return cls(value, getattr(value, "__name__", type(value).__name__))
        match = _REFERENCE.fullmatch(str(value))
        if not match:
            raise InputError(f'{value!r} is not a function. Write "file.py:name".')
        return _load((folder / match["file"]).resolve(), match["name"])

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.call(*arguments, **keywords)

    def __reduce__(self) -> tuple[Any, ...]:
        state = {"draws_globally": self.draws_globally}
        if self.workspace is None:
            return UserFunction, (self.call, self.name), state
        return _received, (self.path, self.name, self.workspace, self.workspace.values_used_by(self.name)), state

    def __repr__(self) -> str:
        return f"{self.path.name}:{self.name}" if self.path else self.name

    @cached_property
    def signature(self) -> inspect.Signature | None:
        try:
            return inspect.signature(self.call)
        except ValueError:  # Some compiled functions do not tell.
            return None

    def names(self, parameter: str) -> bool:
        """Whether the function has a parameter of this name."""
        return self.signature is not None and parameter in self.signature.parameters

    def check_call(self, positional: int, options: Mapping[str, Any], offered: Collection[str] = ()) -> None:
        """Refuse a call that would not fit: `positional` arguments, `options`, and any of `offered`."""
        if self.signature is None:
            return
        parameters = list(self.signature.parameters.values())[positional:]
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
            for name in options:
                if not self.names(name):
                    raise unknown("option", name, (p.name for p in parameters if p.name not in offered))
        try:
            self.signature.bind(*range(positional), **dict.fromkeys(filter(self.names, offered)) | {**options})
        except TypeError as error:
            raise InputError(
                f"{self!r}{self.signature} cannot be called: {error}. "
                'Give its options beside "use", or give them defaults.'
            ) from None


Function: TypeAlias = Annotated[UserFunction, PlainValidator(UserFunction.of)]
"""The annotation of an option that takes a function."""


def as_argument(value: Any) -> Any:
    """An option as a function gets it. Arrays are read-only, and containers are its own, so it can harm no other."""
    if isinstance(value, np.ndarray):
        view = value.view()
        view.flags.writeable = False
        return view
    if type(value) is dict:
        return {key: as_argument(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(as_argument, value))
    return copy.deepcopy(value) if hasattr(value, "__array__") else value


@contextmanager
def naming_users_errors() -> Iterator[None]:
    """Turn `sys.exit`, or an error that comes out of a user's function, into an `InputError` that names it."""
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if not frame.filename.startswith("<fr") and not is_installed(frame.filename)]
        if not own and not isinstance(error, SystemExit):
            raise
        frame = own[0] if own else frames[-1]
        problem = f"{type(error).__name__}: {error}".removesuffix(": ")
        what = f"called sys.exit({error}). Return a value instead." if isinstance(error, SystemExit) else ""
        raise InputError(
            f"{Path(frame.filename).name}:{frame.name}, line {frame.lineno}, {what or f'failed: {problem}'}"
        ) from error


def _load(path: Path, name: str, workspace: Workspace | None = None) -> UserFunction:
    if workspace is None and not path.is_file():
        raise InputError(f'there is no file "{path}". Put it beside the config, or correct the name.')
    workspace = workspace or workspace_at(path.parent)
    try:
        module = workspace.load(path)
    except (Exception, SystemExit) as error:
        forget_files()
        raise InputError(f"{_place_of(error, path, workspace)}: {type(error).__name__}: {error}") from None
    functions = {key: value for key, value in vars(module).items() if callable(value)}
    if name not in functions:
        raise unknown(f"function in {path.name} named", name, functions)
    return UserFunction(functions[name], name, path, workspace)


def _received(path: Path, name: str, workspace: Workspace, planned: Mapping[tuple[str, str], bytes]) -> UserFunction:
    """A function that another process loaded, as long as its file comes to the same values here."""
    function = _load(path, name, workspace)
    workspace.require_values(planned)
    return function


def _place_of(error: BaseException, path: Path, workspace: Workspace) -> str:
    """The last line of the user's own files that led to `error`."""
    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    places += [(error.filename or "", error.lineno)] if isinstance(error, SyntaxError) else []
    own = [(Path(file), line) for file, line in places if Path(file) in workspace.sources]
    return f"{own[-1][0].name}, line {own[-1][1]}" if own else path.name
