"""Turns pydantic's validation errors for an agreement into problems that a steward can read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from string import Formatter
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from recon_core.errors import AgreementError

TermPath = tuple[str, ...]  # of one term, such as ("columns", "amount", "round")

M = TypeVar("M", bound=BaseModel)
_MOST_PROBLEMS = 10
_PHRASES = {
    "missing": "is missing. Add it",
    "string_type": "must be text",
    "bool_parsing": "must be true or false",
    "bool_type": "must be true or false",
    "int_parsing": "must be a whole number",
    "decimal_parsing": "must be a number, such as 0.01",
    "dict_type": "must be a set of `name: value` pairs",
    "model_type": "must be a set of `name: value` pairs",
    "tuple_type": "must be a list, such as [a, b]",
}


class BrokenRule(ValueError):
    """A validator's error whose message names terms, each in braces: "{settle} needs {updated_at}".

    The names are relative to the section being validated. The message must hold nothing that a user wrote.
    """


@dataclass(frozen=True)
class TermProblem:
    """One thing that is wrong with the terms."""

    path: TermPath  # empty when it is about the agreement as a whole
    parts: tuple[str | TermPath, ...]  # the message: its words, and the paths of the terms that it names

    def sentence(self, label: Callable[[TermPath], str | None] = lambda _: None) -> str:
        """The problem as a sentence. A term that `label` has no words for is named as in a YAML file."""
        words = "".join(part if isinstance(part, str) else label(part) or f"`{part[-1]}`" for part in self.parts)
        if self.path:
            subject = label(self.path) or f"`{'.'.join(self.path)}`"
            words = f"under {subject}, {words}" if words.startswith("`") else f"{subject} {words}"
        return words if words.endswith((".", "?")) else f"{words}."


class InvalidTerms(AgreementError):
    """The terms failed validation. `problems` has each fault, so that a form can name its own fields."""

    def __init__(self, message: str, problems: Sequence[TermProblem] = ()) -> None:
        super().__init__(message)
        self.problems = tuple(problems)


def validated(model: type[M], data: Mapping[str, Any]) -> M:
    """Raises `InvalidTerms`."""
    try:
        return model.model_validate(data)
    except ValidationError as invalid:
        raise invalid_terms(invalid) from None


def invalid_terms(invalid: ValidationError) -> InvalidTerms:
    """The error to raise in place of pydantic's, with its first few distinct problems."""
    problems = list(dict.fromkeys(map(_problem, invalid.errors())))[:_MOST_PROBLEMS]
    if len(problems) == 1:
        return InvalidTerms(f"The agreement is not valid: {problems[0].sentence()}", problems)
    lines = "\n".join(f"- {problem.sentence()}" for problem in problems)
    return InvalidTerms(f"The agreement is not valid:\n{lines}", problems)


def _problem(error: ErrorDetails) -> TermProblem:
    path = tuple(part for part in error["loc"] if isinstance(part, str))
    if error["type"] != "value_error":
        return TermProblem(path, (_PHRASES.get(error["type"]) or error["msg"].replace("Input should", "must"),))
    raised = error["ctx"]["error"]
    if not isinstance(raised, BrokenRule):
        return TermProblem(path, (str(raised),))
    parts: list[str | TermPath] = []
    for words, term, _, _ in Formatter().parse(str(raised)):
        parts += [words, (*path, term)] if term else [words]
    return TermProblem(path, tuple(parts))
