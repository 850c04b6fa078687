"""Surveys the sides of a form, and reads them again only when a term that affects the answer has changed."""

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar, cast

from recon_core.agreement import SIDES, InputName, SideName, fold_name
from recon_core.errors import AgreementError, SourceError
from recon_core.result import Both, KeyReport, Layout, PassReport, Reshaping, SideSurvey, Survey
from recon_core.workflow.agreements.periods import Focus
from recon_core.workflow.agreements.setup.form import DraftForm, ProposalBasis
from recon_core.workflow.versions.sides import sensitive_columns

T = TypeVar("T")

_CACHE_SIZE = 24
# The terms that can change what is found. Any other can be edited without reading the sides again.
_LOCATION_TERMS = ("file", "read", "connection", "table", "query")
_SHAPE_TERMS = ("unpivot", "look_up")
_SIDE_TERMS = (*_LOCATION_TERMS, *_SHAPE_TERMS, "population", "timezone")
_COLUMN_TERMS = ("target", "type", "role", "sensitive", "source_sql", "target_sql")
_SURVEY_COLUMN_TERMS = (*_COLUMN_TERMS, "total")
_WITH_AN_EXPRESSION = ("round",)  # one that divides cannot be worked out without it
_WITH_A_LOOKUP = ("trim", "ignore_case")  # they apply to the search for an entry
_KEY_COLUMN_TERMS = (*_COLUMN_TERMS, "trim", "ignore_case", "map", "round", "truncate")


class AnswerCache:
    """Keeps the most recently used answers of slow steps, such as reading a file or asking a database."""

    def __init__(self, progress: Callable[[str], AbstractContextManager[object]] = nullcontext) -> None:
        """`progress` is given the name of each step that has to be computed, and is held open while it runs."""
        self._progress = progress
        self._answers: dict[str, object] = {}  # the one used last comes last

    def get(self, step: str, inputs: object, compute: Callable[[], T]) -> T:
        """What `compute` returns or raises. It is called once for each `step` and `inputs`."""
        key = _cache_key(step, inputs)
        if key not in self._answers:
            with self._progress(step):
                try:
                    self._answers[key] = compute()
                except (AgreementError, SourceError) as problem:
                    self._answers[key] = problem
        answer = self._answers[key] = self._answers.pop(key)
        for old in list(self._answers)[:-_CACHE_SIZE]:
            del self._answers[old]
        if isinstance(answer, Exception):
            raise answer.with_traceback(None)
        return cast(T, answer)

    def has(self, step: str, inputs: object) -> bool:
        return _cache_key(step, inputs) in self._answers

    def clear(self) -> None:
        """Forget every answer: a database may have changed, or come back, since it was read."""
        self._answers.clear()


@dataclass(frozen=True)
class Surveyor:
    """A way to read two sides. For a stored draft, its two calls are `workflow.survey` and `workflow.find_keys`."""

    run_survey: Callable[[Mapping[str, Any], Focus | None], Survey]  # given the terms
    run_key_finder: Callable[[Mapping[str, Any], Sequence[str] | None, Focus | None], KeyReport]  # and name patterns
    file_names: Mapping[SideName, str]  # of the sides that are files
    file_checksums: Mapping[InputName, str] = field(default_factory=dict)  # needed if the cache outlives the files
    recorded_layout: Callable[[], Layout | None] = lambda: None  # of the version that is being edited
    cache: AnswerCache = field(default_factory=AnswerCache)
    # Without these, no passes are proposed or tried.
    run_pass_finder: Callable[[Mapping[str, Any], Focus | None], Reshaping | None] | None = None
    run_passes: Callable[[Mapping[str, Any], Focus | None], PassReport] | None = None

    def survey(self, form: DraftForm, focus: Focus | None) -> Survey:
        """The sides under the form's terms."""
        return self._survey(form, _relevant_terms(form, _SIDE_TERMS, _SURVEY_COLUMN_TERMS), focus)

    def bare_survey(self, form: DraftForm) -> Survey:
        """The sides under no terms but where they are and how they are read. It masks nothing."""
        return self._survey(form, _relevant_terms(form, _LOCATION_TERMS), None)

    def redacted_bare_survey(self, form: DraftForm) -> Survey | None:
        """The bare survey, with no values if any column is sensitive. None if even its column names may be values."""
        bare = self.bare_survey(form)
        if not sensitive_columns(form.terms):
            return bare
        if layout := self.recorded_layout():
            known = {fold_name(name) for column in layout.columns for side in SIDES if (name := column.names[side])}
            # In a file that has lost its header, the names are the values of a row.
            if any(known.isdisjoint(map(fold_name, bare.sides[side].columns)) for side in SIDES):
                return None
        lookups = {name: _emptied(each) for name, each in bare.lookups.items()}
        return replace(bare, sides=Both(*(_emptied(bare.sides[side]) for side in SIDES)), lookups=lookups, reshaping=())

    def key_report(self, form: DraftForm, focus: Focus | None, *, scan: bool) -> KeyReport | None:
        """The candidate keys, with the form's own key among them. Without `scan`, only a cached report."""
        patterns = list(form.patterns) or None

        def find(step: str, terms: dict[str, Any]) -> KeyReport | None:
            inputs = [self.file_names, self.file_checksums, terms, focus, patterns]
            if not scan and not self.cache.has(step, inputs):
                return None
            return self.cache.get(step, inputs, lambda: self.run_key_finder(_labelled(form, terms), patterns, focus))

        terms, key = _relevant_terms(form, _SIDE_TERMS, _KEY_COLUMN_TERMS), form.get(("key",))
        report = find("Looking for a key", terms)
        if report and key and not form.key_in(report):
            return find("Checking the key", terms | {"key": key})
        return report

    def proposed_passes(self, form: DraftForm, focus: Focus | None) -> Reshaping | None:
        return self._of_passes("Looking for ways to match the rows", self.run_pass_finder, form, focus)

    def pass_report(self, form: DraftForm, focus: Focus | None) -> PassReport | None:
        return self._of_passes("Trying the passes", self.run_passes, form, focus)

    def _of_passes(
        self,
        step: str,
        run: Callable[[Mapping[str, Any], Focus | None], T] | None,
        form: DraftForm,
        focus: Focus | None,
    ) -> T | None:
        terms = _relevant_terms(form, _SIDE_TERMS, (*_KEY_COLUMN_TERMS, "total"))
        terms |= _only(form.terms, ("key", "match", "total_by"))
        inputs = [self.file_names, self.file_checksums, terms, focus]
        return self.cache.get(step, inputs, lambda: run(_labelled(form, terms), focus)) if run else None

    def basis(self, form: DraftForm, bare: Survey) -> ProposalBasis:
        """`bare` has the columns before any shaping."""
        columns = [list(bare.sides[side].columns) for side in SIDES]
        columns += [[name, *each.columns] for name, each in bare.lookups.items()]
        return ProposalBasis(columns, deepcopy([self.file_checksums, _relevant_terms(form, _LOCATION_TERMS)]))

    def shaped_basis(self, form: DraftForm, bare: Survey) -> ProposalBasis:
        """As `basis`, with the terms that add columns."""
        unshaped = self.basis(form, bare)
        shapes = [json.dumps(_only(form.get((side,), {}), _SHAPE_TERMS), sort_keys=True) for side in SIDES]
        expressions = {name: found for name, own in form.get(("columns",), {}).items() if (found := _expressions(own))}
        return ProposalBasis([*unshaped.columns, shapes], [unshaped.data, expressions])

    def _survey(self, form: DraftForm, terms: dict[str, Any], focus: Focus | None) -> Survey:
        inputs = [self.file_names, self.file_checksums, terms, focus]
        return self.cache.get("Reading both sides", inputs, lambda: self.run_survey(_labelled(form, terms), focus))


def _emptied(found: SideSurvey) -> SideSurvey:
    return replace(found, preview=(), choices={}, days={}, usual_days={}, set_aside=())


def _relevant_terms(form: DraftForm, of_a_side: Sequence[str], of_a_column: Sequence[str] = ()) -> dict[str, Any]:
    terms: dict[str, Any] = {side: _only(form.get((side,), {}), of_a_side) for side in SIDES}
    if lookups := form.get(("lookups",)):
        terms["lookups"] = {name: _only(own, _LOCATION_TERMS) for name, own in lookups.items()}
    if of_a_column:
        terms |= _only(form.terms, ("timezone", "parameters", "compare", "updated_at"))
        terms |= {"nulls": {"in_key": in_key}} if (in_key := form.get(("nulls", "in_key"))) else {}
        listing_matters = form.get(("compare",)) == "listed" or form.get(("updated_at",))
        always = (*of_a_column, *(_WITH_A_LOOKUP if lookups else ()))
        columns = {
            name: _only(own, (*always, *(_WITH_AN_EXPRESSION if _expressions(own) else ())))
            for name, own in form.get(("columns",), {}).items()
        }
        if columns := {name: own for name, own in columns.items() if own or listing_matters}:
            terms["columns"] = columns
    return terms


def _expressions(column: Mapping[str, Any]) -> dict[str, Any]:
    return _only(column, [f"{side}_sql" for side in SIDES])


def _labelled(form: DraftForm, terms: dict[str, Any]) -> dict[str, Any]:
    """The terms with the sides' labels, which messages use. Labels are kept out of the cache key."""
    return terms | {side: terms[side] | {"label": form.label(side)} for side in SIDES}


def _only(terms: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    return {name: terms[name] for name in names if name in terms}


def _cache_key(step: str, inputs: object) -> str:
    return json.dumps([step, inputs], sort_keys=True, default=repr)
