"""A steward's checked SQL, rewritten where MySQL would give a wrong value in silence.

The session takes any warning for an error, so it is enough to make MySQL warn.
"""

from sqlglot import exp, parse_one

# With no time zone tables, or a misspelt zone, CONVERT_TZ gives NULL for every row.
_ZONE_CHECKED = (
    "COALESCE(:node, CAST(CONCAT('the server lacks the time zone ', :source, ' or ', :target, LEFT(:moment, 0)) "
    "AS DATETIME))"
)
# CAST reads '1,200.50' as 1.00. Adding zero to the text warns of that. The quotes are those of a JSON string.
_NUMBER_CHECKED = """CASE WHEN TRIM(BOTH '"' FROM :text) + 0 IS NOT NULL THEN :node END"""
# A quotient has only four more places than what was divided, so 1 / 100000 is 0.0000.
_MORE_PLACES = "(:node + 0.00000000000000000000)"


def rewritten(tree: exp.Expr) -> exp.Expr:
    """The SQL, rewritten for MySQL.

    A query keeps the server's own division, since its rows must be those that anyone else gets from it.
    """
    whole = exp.Paren(this=tree.copy())  # so that every node has a parent
    # `->>` takes only a bare column, and MariaDB lacks it.
    for arrow in list(whole.find_all(exp.JSONExtractScalar)):
        extract = exp.Anonymous(this="JSON_EXTRACT", expressions=[arrow.this, arrow.expression])
        arrow.replace(exp.Anonymous(this="JSON_UNQUOTE", expressions=[extract]))
    for node in list(whole.walk()):
        match node:
            case exp.ConvertTimezone():
                zones = {"source": node.args["source_tz"], "target": node.args["target_tz"]}
                _wrap(node, _ZONE_CHECKED, moment=node.args["timestamp"], **zones)
            case exp.Cast() if node.to.is_type(exp.DataType.Type.DECIMAL):
                _wrap(node, _NUMBER_CHECKED, text=node.this)
            case exp.Div() if not isinstance(tree, exp.Query):
                _wrap(node.this, _MORE_PLACES)
    result: exp.Expr = whole.this
    return result


def _wrap(node: exp.Expr, template: str, **copied: exp.Expr) -> None:
    """Put the template in the node's place, with the node itself as `:node` and copies of the other parts."""
    wrapper = parse_one(template, "mysql")
    node.replace(wrapper)
    for placeholder in list(wrapper.find_all(exp.Placeholder)):
        placeholder.replace(node if placeholder.name == "node" else copied[placeholder.name].copy())
