"""Agreement YAML to plain values and back.

Every scalar is read as the text that was written, and the model gives it a type. So 0.1 never passes through a
float, and the codes `NO` and `007` stay what they are.
"""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import yaml

from recon_core.errors import AgreementError

MAX_CHARACTERS = 1_000_000
MAX_VALUES = 200_000


def parse(text: str | bytes) -> dict[str, Any]:
    """PyYAML decodes bytes as the YAML standard says: as UTF-8, or as UTF-16 with a byte order mark."""
    if len(text) > MAX_CHARACTERS:
        raise AgreementError("The agreement is longer than a million characters. Is this the right file?")
    try:
        root = yaml.compose(text, yaml.SafeLoader)
        if not isinstance(root, yaml.MappingNode):
            raise AgreementError("The agreement must be a set of `name: value` lines, starting with its `name`.")
        return dict(_value(root, iter(range(MAX_VALUES))))
    except yaml.MarkedYAMLError as problem:
        line = f" at line {problem.problem_mark.line + 1}" if problem.problem_mark else ""
        raise AgreementError(
            f"The agreement is not valid YAML{line}: {problem.problem}. "
            "Check the indentation, and put quotes around text that holds `:` or `#`."
        ) from None
    except (yaml.YAMLError, ValueError):
        raise AgreementError(
            "The agreement is not UTF-8 text, or holds characters that YAML does not allow. Save it as UTF-8 text."
        ) from None
    except RecursionError:
        raise AgreementError("The agreement is nested too deeply, or refers to itself.") from None


def _value(node: yaml.Node, budget: Iterator[int]) -> Any:
    if next(budget, None) is None:
        raise AgreementError("The agreement expands to too many values. Write its aliases out.")
    if isinstance(node, yaml.ScalarNode):
        node.value.encode()  # refuses an escaped lone surrogate
        return None if node.tag.endswith(":null") else node.value
    if isinstance(node, yaml.SequenceNode):
        # In a list such as `nulls: [NULL, NA]`, NULL is a word.
        return [item.value if (value := _value(item, budget)) is None else value for item in node.value]
    own: dict[str, Any] = {}
    inherited: dict[str, Any] = {}
    for key, item in node.value:
        line, value = key.start_mark.line + 1, _value(item, budget)
        if not isinstance(key, yaml.ScalarNode):
            raise AgreementError(f"The agreement has a name that is not text at line {line}. Put it in quotes.")
        if key.tag.endswith(":merge") and isinstance(value, dict):
            inherited |= value
        elif key.value in own:
            raise AgreementError(f"The agreement sets `{key.value}` twice (line {line}). Keep one of them.")
        else:
            own[key.value] = value
    return inherited | own


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _decimal(dumper: _Dumper, number: Decimal) -> yaml.ScalarNode:
    text = f"{number:f}"
    return dumper.represent_scalar(f"tag:yaml.org,2002:{'float' if '.' in text else 'int'}", text)


def _tuple(dumper: _Dumper, items: tuple[Any, ...]) -> yaml.SequenceNode:
    return dumper.represent_sequence(
        "tag:yaml.org,2002:seq", items, flow_style=not any(isinstance(each, dict) for each in items)
    )


_Dumper.add_representer(Decimal, _decimal)
_Dumper.add_representer(tuple, _tuple)


def render(terms: dict[str, Any]) -> str:
    return yaml.dump(terms, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)
