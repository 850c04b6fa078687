"""The passes that match rows with no shared key, each as a sentence and as fields, and carrying open items forward."""

import re
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from itertools import count
from typing import Any

import streamlit as st
from pydantic import ValidationError

from pages._parts.terms import fields
from pages._ui import text
from recon_core.agreement import SIDES, MatchPass, SideName, fold_name, other
from recon_core.agreement.matching import MOST_PARTS
from recon_core.report.matching import pass_words, taken_text
from recon_core.result import Both, ColumnLayout, Layout, PassReport
from recon_core.text import counted, listed
from recon_core.workflow import DATE_TYPES, DraftForm, TermPath

SECTION = "Matching without a key, and open items"
_OPEN = "open_pass"
_CARRIED = "90d"


def sentences(draft: DraftForm, report: PassReport | None) -> list[tuple[str, str]]:
    """Each pass under its name, with what it takes, and last what they leave."""
    labels = Both(*map(draft.label, SIDES))
    taken = {each.name: f" It {taken_text(each, labels)}." for each in (report.passes if report else ())}
    lines = []
    for at, own in enumerate(draft.passes, 1):
        words = "It is not finished."
        with suppress(ValidationError):
            words = pass_words(MatchPass.model_validate(own), labels)
        name = own.get("name", "")
        lines.append((f"Pass {at}", f"“{name}”: {words}{taken.get(name, '')}"))
    if report and lines:
        left = listed(f"{counted(report.left[side], 'row')} of {labels[side]}" for side in SIDES)
        tried = "" if report.whole else " Only some of the rows were tried."
        lines.append(("Left", " ".join([f"They leave {left} without a partner.{tried}", *report.notes])))
    return lines


def offer_carrying(draft: DraftForm) -> None:
    place = ("match", "carry_forward")

    def carry(on: bool) -> None:
        draft.set(place, _CARRIED if on else None)

    st.checkbox(
        "Carry rows with no partner into the next period, until they clear",
        help="Such as cheques that the bank pays next month.",
        **fields.bound("match.carry", bool(draft.get(place)), carry),
    )


def section(draft: DraftForm, layout: Layout, report: PassReport | None, suggest: Callable[[], None]) -> None:
    text.plain(
        "Passes run in order, each on the rows that are left. With a key, they take the rows that it leaves.",
        quiet=True,
    )
    for at, (own, (_, words)) in enumerate(zip(draft.passes, sentences(draft, report), strict=False)):
        with st.container(border=True):
            _heading(draft, at, words)
            if st.session_state.get(_OPEN) == at:
                _PassFields(_PassForm({f"pass{at}": deepcopy(own)}, whole=draft, at=at), layout).draw()
    with st.container(horizontal=True):
        st.button("Add a pass", key="pass.add", icon=":material/add:", on_click=_add, args=(draft, layout))
        if not draft.passes and st.button("Suggest passes from the data", key="pass.suggest"):
            suggest()
    if not draft.passes:
        offer_carrying(draft)
    if draft.get(("match", "carry_forward")):
        label = "Days within which an open item clears by itself"
        binding = fields.bound(
            fields.key_of(("match", "carry_forward"), label),
            _in_days(draft.get(("match", "carry_forward"))),
            lambda typed: draft.set(("match", "carry_forward"), _with_unit(typed) or _CARRIED),
        )
        st.text_input(label, width=360, **binding)
    for side, place in zip(SIDES, st.columns(2), strict=True) if draft.passes else ():
        with place:
            label = text.escaped(f"What names a row of {draft.label(side)}")
            fields.pick(draft, ("match", "ids", side), label, _own(layout, side), placeholder="Nothing")


def _heading(draft: DraftForm, at: int, words: str) -> None:
    def move(to: int | None) -> None:
        passes = draft.passes
        own = passes.pop(at)
        draft.set_passes(passes if to is None else [*passes[:to], own, *passes[to:]])
        st.session_state[_OPEN] = None

    is_open, key = st.session_state.get(_OPEN) == at, f"pass{at}"
    with st.container(horizontal=True, vertical_alignment="center", wrap=False):
        text.prose(f"{at + 1}. {words}")
        toggle = partial(st.session_state.__setitem__, _OPEN, None if is_open else at)
        st.button("Close" if is_open else "Edit", key=f"{key}.edit", on_click=toggle)
        for label, to in (("Earlier", at - 1), ("Later", at + 1), ("Remove", None)):
            at_end = to is not None and not 0 <= to < len(draft.passes)
            st.button(label, key=f"{key}.{label.lower()}", type="tertiary", disabled=at_end, on_click=move, args=(to,))


def _add(draft: DraftForm, layout: Layout) -> None:
    taken = [fold_name(each.get("name", "")) for each in draft.passes]
    name = next(own for at in count(len(taken) + 1) if fold_name(own := f"Pass {at}") not in taken)
    paired = sorted(_paired(layout), key=lambda each: not each.totalled)
    st.session_state[_OPEN] = len(taken)
    draft.set_passes([*draft.passes, {"name": name, "same": [each.name for each in paired[:1]]}])


@dataclass(kw_only=True)
class _PassForm(DraftForm):
    """One pass as a form of its own, since a term's path cannot lead into a list."""

    whole: DraftForm
    at: int

    def set(self, path: TermPath, value: Any) -> None:
        super().set(path, value)
        passes = self.whole.passes
        passes[self.at] = self.terms.get(f"pass{self.at}", {})
        self.whole.set_passes(passes)


@dataclass(frozen=True)
class _PassFields:
    form: _PassForm
    layout: Layout

    def draw(self) -> None:
        form, paired = self.form, _paired(self.layout)
        fields.text(form, self._at("name"), "Name")
        fields.picks(form, self._at("same"), "These must be the same", [each.name for each in paired])
        self._near([each for each in paired if each.types.source in ("number", *DATE_TYPES)])
        self._mentions()
        self._similar([each.name for each in paired if each.types.source == "text"])
        for side, place in zip(SIDES, st.columns(2), strict=True):
            with place:
                self._several(side)
        by_default = bool(form.get(self._at("parts")) or form.get(self._at("similar")))
        suggests = str(form.get(self._at("suggest"), by_default)).lower() == "true"
        binding = fields.bound(self._key("suggest"), suggests, partial(form.set, self._at("suggest")))
        st.checkbox("Only suggest these matches, for a person to confirm", **binding)

    def _near(self, columns: list[ColumnLayout]) -> None:
        times = {each.name for each in columns if each.types.source in DATE_TYPES}
        chosen = self._mapping("near", "These may differ a little", [each.name for each in columns], times)
        theirs = self.form.whole.label("target")
        for name, bounds in chosen.items():
            shown = bounds if isinstance(bounds, list | tuple) else [f"-{bounds}", bounds]

            def write(end: int, typed: str, name: str = name, shown: Any = shown) -> None:
                bound = (_with_unit(typed) if name in times else typed.strip()) or "0"
                self.form.set(self._at("near", name), [bound, shown[1]] if end == 0 else [shown[0], bound])

            unit = "days later" if name in times else "more"
            for end, place in enumerate(st.columns(2)):
                label = text.escaped(f"`{name}` in {theirs} is at {('least', 'most')[end]} this many {unit}")
                binding = fields.bound(self._key("near", name, str(end)), _in_days(shown[end]), partial(write, end))
                place.text_input(label, help="With a minus sign, it is earlier or less.", **binding)

    def _similar(self, names: list[str]) -> None:
        for name, least in self._mapping("similar", "These must be spelled alike", names).items():

            def write(percent: int, name: str = name) -> None:
                self.form.set(self._at("similar", name), str(Decimal(percent).scaleb(-2)))

            binding = fields.bound(self._key("similar", name), max(int(Decimal(str(least)) * 100), 1), write)
            st.number_input(text.escaped(f"`{name}` is at least this alike, in percent"), 1, 100, **binding)

    def _mapping(self, term: str, label: str, names: list[str], times: set[str] | None = None) -> dict[str, Any]:
        """Choose the columns of a term that has a value for each."""
        old: dict[str, Any] = self.form.get(self._at(term), {})

        def first(name: str) -> Any:
            return "0.9" if times is None else ["0d", "3d"] if name in times else ["-1", "1"]

        def choose(picked: list[str]) -> None:
            self.form.set(self._at(term), {name: old.get(name, first(name)) for name in picked} or None)

        binding = fields.selected(self._key(term), list(old), choose)
        st.multiselect(label, fields.including(names, old), select_all=False, placeholder="None", **binding)
        return old

    def _mentions(self) -> None:
        place, label = self._at("mentions"), self.form.whole.label
        old: dict[str, str] = self.form.get(place, {})
        side = next((each for each in SIDES if each in old), None)
        values = {f"{name} of {label(own)}": (own, name) for own in SIDES for name in _own(self.layout, own)}
        shown = f"{old[side]} of {label(side)}" if side else None

        def choose(words: str | None) -> None:
            if words not in values:
                return self.form.set(place, None)
            own, name = values[words]
            texts = _own(self.layout, other(own), "text") or _own(self.layout, other(own))
            return self.form.set(place, {own: name, "in": old["in"] if own == side else texts[-1]})

        first, second = st.columns(2)
        binding = fields.selected(self._key("mentions"), shown, choose)
        choices = fields.including(values, filter(None, [shown]))
        first.selectbox(
            "A value that the other side must mention, such as a reference",
            choices,
            None,
            placeholder="None",
            **binding,
        )
        if side:
            with second:
                names = {name: name for name in _own(self.layout, other(side))}
                fields.choice(
                    self.form, (*place, "in"), text.escaped(f"It stands in this text of {label(other(side))}"), names
                )

    def _several(self, side: SideName) -> None:
        label, place = self.form.whole.label(side), self._at("parts", side)
        words = text.escaped(f"First add up the rows of {label} by")
        fields.picks(self.form, self._at("group", side), words, _own(self.layout, side), placeholder="Nothing")
        binding = fields.bound(
            self._key("parts", side), int(self.form.get(place, 1)), lambda n: self.form.set(place, n if n > 1 else None)
        )
        st.number_input(text.escaped(f"Up to this many rows of {label} may make one match"), 1, MOST_PARTS, **binding)

    def _at(self, *term: str) -> TermPath:
        return (f"pass{self.form.at}", *term)

    def _key(self, *term: str) -> str:
        return ".".join(self._at(*term))


def _paired(layout: Layout) -> list[ColumnLayout]:
    return [each for each in layout.columns if each.role != "ignore" and all(each.names[side] for side in SIDES)]


def _own(layout: Layout, side: SideName, kind: str | None = None) -> list[str]:
    usable = (each for each in layout.columns if each.role != "ignore" and kind in (None, each.types[side]))
    return [name for each in usable if (name := each.names[side])]


def _in_days(bound: object) -> str:
    """Days are shown as a bare number, and any other length of time as it is written."""
    return str(bound).removesuffix("d") if re.fullmatch(r"[-+]?\d+d", str(bound)) else str(bound)


def _with_unit(typed: str) -> str:
    return f"{typed.strip()}d" if re.fullmatch(r"[-+]?\d+", typed.strip()) else typed.strip()
