"""The parts of a key, and the names that they take along a chain."""

from collections.abc import Sequence

from recon_core.agreement import fold_name
from recon_core.workflow.traces.values import Boundary, KeyPart


def key_parts(boundaries: Sequence[Boundary]) -> tuple[KeyPart, ...]:
    """A part is carried from a side's column to the one it is paired with, until a term rewrites its values."""
    parts: list[KeyPart] = []
    carried: dict[str, KeyPart] = {}
    for at, boundary in enumerate(boundaries):
        if boundary.result is None:
            continue
        scope, onward = boundary.result.scope, {}
        agreement = scope.agreement
        for column in scope.layout.columns:
            terms = agreement.terms(column.name)
            rewritten = terms.source_sql or terms.map or terms.truncate or terms.round is not None
            part = None if rewritten else carried.get(fold_name(column.names.source or ""))
            if column.role == "key":
                if part is None:
                    part = KeyPart(column.name, scope.label("target" if rewritten else "source"))
                    parts.append(part)
                part.columns[at] = column.name
            if part and column.names.target and not terms.target_sql:
                onward[fold_name(column.names.target)] = part
        carried = onward
    return tuple(parts)
