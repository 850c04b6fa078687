"""Pydantic's complaints about an agreement, in a steward's words."""

from pydantic import ValidationError
from pydantic_core import ErrorDetails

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


def explain_invalid(invalid: ValidationError) -> str:
    problems = list(dict.fromkeys(map(_sentence, invalid.errors())))
    if len(problems) == 1:
        return f"The agreement is not valid: {problems[0]}"
    return "The agreement is not valid:\n" + "\n".join(f"- {problem}" for problem in problems[:10])


def _sentence(error: ErrorDetails) -> str:
    place = ".".join(str(part) for part in error["loc"] if not isinstance(part, int))
    if error["type"] == "value_error":
        phrase = str(error["ctx"]["error"])
    else:
        phrase = _PHRASES.get(error["type"]) or error["msg"].replace("Input should", "must")
    if place:
        phrase = f"under `{place}`, {phrase}" if phrase.startswith("`") else f"`{place}` {phrase}"
    return phrase if phrase.endswith((".", "?")) else f"{phrase}."
