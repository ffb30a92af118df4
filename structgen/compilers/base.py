"""The base class of all constraints, and their form as data, which pickles and requests to vLLM carry."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, TypeVar

from structgen import _kernel
from structgen.compilers.schema.context import Keyword
from structgen.compilers.token_bytes import TokenBytes
from structgen.errors import UsageError

# The version of the data that `to_data` writes.
FORMAT_VERSION = 1

ConstraintT = TypeVar("ConstraintT", bound="Constraint")


class Compiled(NamedTuple):
    """A constraint's program for the kernel, and the keywords that the program does not enforce."""

    program: _kernel.Program
    relaxed: tuple[Keyword, ...] = ()


class Constraint:
    """An immutable set of texts, and the way from such a text to a value.

    Other packages reach its methods through `compilers/interface.py`.
    """

    # The key that names a subclass in stored data, and each subclass by its key.
    _kind: ClassVar[str]
    _kinds: ClassVar[dict[str, type[Constraint]]] = {}

    def __init_subclass__(cls) -> None:
        if "_kind" in vars(cls):
            cls._kinds[cls._kind] = cls

    def _fields(self, typed: bool) -> dict[str, Any]:
        """The constructor's arguments, with the first under the name of the kind.

        They are JSON data and constraints. With `typed`, they may be the user's types and functions.
        """
        raise NotImplementedError

    @classmethod
    def _from_fields(cls, first: Any, /, **others: Any) -> Constraint:
        construct: Callable[..., Constraint] = cls
        return construct(first, **others)

    def _compile(self, token_bytes: TokenBytes) -> Compiled:
        raise NotImplementedError

    def _parse(self, text: str, context: Any = None) -> Any:
        return text

    def _plain_value(self, text: str) -> Any:
        """The value as JSON data, with no Python type of the user's."""
        return text

    def _dumped(self, value: Any, text: str) -> Any:
        """A parsed value as JSON data, with the changes that its validators made."""
        return self._plain_value(text)

    def _keywords(self) -> tuple[list[Keyword], list[Keyword]]:
        """The schema keywords that constrain, and those that only annotate."""
        return [], []

    def _typed_parts(self) -> list[Any]:
        """Each `JsonSchema` in this constraint that was made from a Python type."""
        return []

    def _with_schemas(self, change: Callable[[Any], Constraint]) -> Constraint:
        """A copy with `change` applied to each `JsonSchema` in this constraint."""
        return self

    def _changed(self: ConstraintT, **attributes: Any) -> ConstraintT:
        """A copy with other values for some attributes. `copy.copy` would read the constraint anew."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), **attributes)
        return twin

    def _why_empty(self) -> str:
        return f"no text matches {self!r:.200}"

    def _identity(self) -> object:
        """What equality and hashing compare."""
        return _as_json(self)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and other._identity() == self._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __reduce__(self) -> tuple[Any, ...]:
        return from_data, ({"version": FORMAT_VERSION, **self._fields(typed=True)},)


def _as_json(constraint: Constraint) -> str:
    return json.dumps(constraint, default=lambda part: part._fields(typed=False))


def to_data(constraint: Constraint) -> dict[str, Any]:
    """A constraint's texts as plain JSON data. A Python type is there as its schema."""
    return {"version": FORMAT_VERSION, **json.loads(_as_json(constraint))}


def from_data(data: Any) -> Constraint:
    """The inverse of `to_data`. Pickles name this function, so it keeps its name and place."""
    if isinstance(data, Constraint):
        return data
    fields = dict(data) if isinstance(data, dict) else {}
    if (version := fields.pop("version", FORMAT_VERSION)) != FORMAT_VERSION:
        raise UsageError(
            f"this constraint was stored in format {version!r:.20}. Upgrade structgen to read it."
        )
    kinds = [kind for kind in Constraint._kinds if kind in fields]
    if len(kinds) != 1:
        raise UsageError(
            f"a constraint is an object with one of the keys {', '.join(Constraint._kinds)}, such as "
            f'{{"regex": "[0-9]+"}}, not {data!r:.80}'
        )
    try:
        return Constraint._kinds[kinds[0]]._from_fields(fields.pop(kinds[0]), **fields)
    except (TypeError, AttributeError, KeyError, ArithmeticError) as error:
        raise UsageError(f'this is not a "{kinds[0]}" constraint: {error}') from None


def one_of(name: str, value: str, choices: tuple[str, ...]) -> str:
    """Returns an argument if it is one of the choices, and refuses it otherwise."""
    if value not in choices:
        raise UsageError(f"{name}={value!r:.60} is not one of {', '.join(map(repr, choices))}")
    return value


def check_count(name: str, value: Any, least: int) -> None:
    """Refuses an argument that is not a whole number of at least `least`."""
    if isinstance(value, bool) or not hasattr(value, "__index__") or value < least:
        raise UsageError(f"{name} must be a whole number from {least}, not {value!r:.60}")
