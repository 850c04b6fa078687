"""Select boxes that several pages share: of people, of time zones, and of the group or trace to show."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain, count
from typing import Any

import streamlit as st

from pages._ui import text
from recon_core.workflow import Person, User


def distinct(labels: Mapping[str, str]) -> dict[str, str]:
    """Labels by id, numbered where they repeat. Streamlit remembers a choice by its label, so no two may be equal."""
    taken: set[str] = set()
    numbered = {}
    for name, label in labels.items():
        choices = chain([label], (f"{label}, no. {number}" for number in count(2)))
        numbered[name] = next(each for each in choices if each not in taken)
        taken.add(numbered[name])
    return numbered


def named(people: Iterable[Person]) -> dict[str, str]:
    """A label with each person's name and email, by email."""
    return {each.email: f"{each.name} ({each.email})" for each in people}


def person(label: str, people: Iterable[Person], **options: Any) -> str | None:
    """A select box of people. Returns the chosen person's email."""
    names = named(people)
    chosen: str | None = st.selectbox(label, names, None, names.__getitem__, placeholder="Choose a person", **options)
    return chosen


def zone(current: str, **options: Any) -> str:
    """A select box of time zones. Returns the chosen one."""
    return str(st.selectbox("Time zone", text.ZONES, text.ZONES.index(text.known_zone(current)), **options))


@dataclass(frozen=True)
class ItemChooser:
    """Picks the one group or trace that a page shows, from `?<kind>=`. At `?new=1` the page creates another."""

    me: User
    page: str
    kind: str
    names: Mapping[str, str]  # by id

    @property
    def chosen(self) -> str | None:
        return st.query_params.get(self.kind) or next(iter(self.names), None)

    @property
    def creating(self) -> bool:
        return self.me.is_steward and (self.chosen is None or "new" in st.query_params)

    def offer_others(self, shown: str) -> None:
        """Draw a select box of the others, and a link to create one."""
        if len(self.names) > 1:
            at, label = list(self.names).index(shown), self.kind.capitalize()
            other = st.selectbox(label, self.names, at, distinct(self.names).__getitem__, width=240)
            if other != shown:
                st.query_params.from_dict({self.kind: other})
                st.rerun()
        if self.me.is_steward:
            st.page_link(self.page, label=f"New {self.kind}", icon=":material/add:", query_params={"new": "1"})
