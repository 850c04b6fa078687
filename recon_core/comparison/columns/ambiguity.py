"""Numbers and dates that can be parsed in two ways, where their own side gives no clue, and what to ask about them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from recon_core.agreement import Agreement, SideName
from recon_core.result import NotChecked, Question, Remedy
from recon_core.text import listed

ParseSetting = Literal["day_first", "decimal"]
ANSWERS: dict[ParseSetting, dict[object, str]] = {
    "day_first": {True: "Day first: 04/09 is 4 September", False: "Month first: 04/09 is 9 April"},
    "decimal": {".": "Decimal point: 1,234.50", ",": "Decimal comma: 1.234,50"},
}
_TWO_WAYS: dict[ParseSetting, str] = {
    "day_first": "The dates in {} read two ways: 04/09 could be 4 September or 9 April.",
    "decimal": "The numbers in {} read two ways: 1,105 or 1.105 could be about one, or over a thousand.",
}
READ_WITH: dict[object, str] = {
    True: "the day first",
    False: "the month first",
    ".": "a decimal point",
    ",": "a decimal comma",
}


@dataclass(frozen=True)
class Ambiguity:
    """A column whose decimal mark, or whose order of day and month, is not known."""

    side: SideName
    column: str
    setting: ParseSetting
    guess: bool | str | None  # how it was read meanwhile; None where it was compared as written, or not at all
    suggested_by: str | None  # in words, such as the other side's label
    blocking: bool  # the verdict could rest on the guess

    def question(self, agreement: Agreement) -> Question:
        """The question for someone who writes the terms as a file, and so needs the setting's name."""
        values = "true or false" if self.setting == "day_first" else '"." or ","'
        text = f"{_text(agreement, [self])} Set `{self.setting}` to {values} under that side's `read`."
        return Question(self.column, self.setting, text)


def ambiguities_to_resolve(agreement: Agreement, found: Iterable[Ambiguity]) -> list[NotChecked]:
    """One `NotChecked` for each side and setting, with a remedy for each possible answer."""
    groups: dict[tuple[SideName, ParseSetting], list[Ambiguity]] = {}
    for each in sorted(found, key=lambda each: not each.blocking):
        groups.setdefault((each.side, each.setting), []).append(each)
    return [
        NotChecked(
            f"reading:{side}:{setting}",
            f"{_text(agreement, group)} Say which is right.",
            group[0].blocking,
            tuple(Remedy(words, {side: {"read": {setting: value}}}) for value, words in ANSWERS[setting].items()),
        )
        for (side, setting), group in groups.items()
    ]


def _text(agreement: Agreement, group: Sequence[Ambiguity]) -> str:
    first = group[0]
    label = agreement.label(first.side)
    columns = listed(dict.fromkeys(f"`{each.column}`" for each in group), most=4)
    text = _TWO_WAYS[first.setting].format(f"{columns} of {label}")
    if first.guess is None:
        return text
    text += f" Nothing in {label} shows which, so for now they are read with {READ_WITH[first.guess]}"
    return f"{text}, as {first.suggested_by} suggests." if first.suggested_by else f"{text}."
