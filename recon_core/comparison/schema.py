"""How the sides' columns differ from each other, and from what the version recorded."""

from collections.abc import Iterator

from recon_core.agreement import SIDES, fold_name, other
from recon_core.comparison.inference import comparable
from recon_core.comparison.plan import Plan
from recon_core.result import Layout, SchemaNote


def schema_notes(plan: Plan, recorded: Layout | None) -> tuple[SchemaNote, ...]:
    return (*_between_sides(plan), *(_since_agreed(plan, recorded) if recorded else ()))


def _between_sides(plan: Plan) -> Iterator[SchemaNote]:
    label = plan.agreement.label
    for field in plan.fields:
        source, target = field.readings.source, field.readings.target
        for side in SIDES:
            if not field.on(other(side)):
                yield SchemaNote(f"only_in_{side}", field.name, f"`{field.names[side]}` is only in {label(side)}.")
        kinds = (field.types.source, field.types.target)
        if source and target and kinds[0] != kinds[1] and "empty" not in kinds:
            text = f"`{field.name}` holds {kinds[0]} in {label('source')} and {kinds[1]} in {label('target')}."
            by_value = source.kind != "text" and comparable(source.kind, target.kind)
            yield SchemaNote("types", field.name, text + " It was compared by value." * by_value)
    for name in plan.pairing.vanished:
        yield SchemaNote("vanished", name, f"`{name}` was agreed, but neither side has it.")


def _since_agreed(plan: Plan, recorded: Layout) -> Iterator[SchemaNote]:
    before = {fold_name(column.name): column for column in recorded.columns}
    for field in plan.fields:
        old = before.get(fold_name(field.name))
        for side in SIDES:
            then, now = old.types[side] if old else None, field.types[side]
            if then == now or "empty" in (then, now) or field.role == "ignore":
                continue
            change = "is new" if then is None else "is gone" if now is None else f"changed from {then} to {now}"
            text = f"Since this version was made, `{field.name}` in {plan.agreement.label(side)} {change}."
            yield SchemaNote("changed_since_agreed", field.name, text)
