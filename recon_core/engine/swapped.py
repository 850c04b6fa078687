"""Notices two files that were put in each other's places, from their names, their columns and the run before."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import PurePath

from recon_core.agreement import SIDES, Agreement, SideName, fold_name, other
from recon_core.engine.inputs import Inputs
from recon_core.errors import AgreementError, SourceError, SwappedFiles
from recon_core.result import Both, NotChecked
from recon_core.text import listed

SWAPPED = "swapped"  # the id of what is then not checked


@dataclass
class SwapCheck:
    agreement: Agreement
    inputs: Inputs
    columns: Both[Sequence[str]] | None = None  # once the files are open

    def doubts(self) -> tuple[NotChecked, ...]:
        """A blocking `NotChecked` if the files seem swapped.

        Content and columns count for more than names, which people choose freely.
        """
        if self.inputs.confirmed_sides or not all(self.agreement.side(side).file for side in SIDES):
            return ()
        votes = {"their names": self._by_names(), "their columns": 2 * self._by_columns()}
        votes["the run before, which had the same files the other way round"] = 2 * self._by_content()
        if sum(votes.values()) <= 0:
            return ()
        source, target = (self.agreement.label(side) for side in SIDES)
        signs = listed(sign for sign, vote in votes.items() if vote > 0)
        text = f"The files seem to be in each other's places, going by {signs}. The one given for {source} looks like"
        return (NotChecked(SWAPPED, f"{text} that of {target}. Swap them, or confirm that they are right.", True),)

    @contextmanager
    def reporting_a_swap(self) -> Iterator[None]:
        """If the block fails and the files seem swapped, report the swap as the cause and not the terms."""
        try:
            yield
        except (AgreementError, SourceError):
            if doubts := self.doubts():
                raise SwappedFiles(doubts[0].text) from None
            raise

    def _by_names(self) -> int:
        files, before = self.inputs.files, self.inputs.files_before
        if not all(side in files for side in SIDES):
            return 0

        def usual(side: SideName) -> set[str]:
            terms = self.agreement.side(side)
            names = [terms.file or "", *([before[side].name] if side in before else [])]
            return {word for name in names for word in _words(PurePath(name).name)} | _words(terms.label or "")

        return _vote(Both(*(_words(files[side].name) for side in SIDES)), Both(*map(usual, SIDES)))

    def _by_columns(self) -> int:
        if self.columns is None:
            return 0
        pairs = [column.names for column in self.inputs.recorded.columns] if self.inputs.recorded else []
        pairs += [Both(name, terms.target) for name, terms in self.agreement.columns.items() if terms.target]
        usual = Both(*({fold_name(name) for pair in pairs if (name := pair[side])} for side in SIDES))
        return _vote(Both(*(set(map(fold_name, self.columns[side])) for side in SIDES)), usual)

    def _by_content(self) -> int:
        """1 if the last run had the same files the other way round, and -1 if the same way.

        An upload's path is its digest.
        """
        now, before = (
            [each[s].path for s in SIDES if s in each] for each in (self.inputs.files, self.inputs.files_before)
        )
        if len(set(now)) < len(SIDES):
            return 0
        return (now[::-1] == before) - (now == before)


def _vote(found: Both[Collection[str]], usual: Both[set[str]]) -> int:
    """1 if the words that tell the sides apart are found crosswise, -1 if they are in their places, and else 0.

    One file that has moved is no swap: yesterday's target is often today's source.
    """

    def shows(side: SideName, like: SideName) -> int:
        return len((usual[like] - usual[other(like)]).intersection(found[side]))

    leanings = [shows(side, other(side)) - shows(side, side) for side in SIDES]
    # A side that has no marks of its own shows itself by lacking the other's.
    needed = sum(bool(usual[side] - usual[other(side)]) for side in SIDES)
    if needed and sum(each > 0 for each in leanings) >= needed and min(leanings) >= 0:
        return 1
    return -1 if min(leanings) < 0 and max(leanings) <= 0 else 0


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+|\d+", name.casefold()))
