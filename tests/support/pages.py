"""Reads a page that AppTest ran."""

import re
from html import unescape


def shown(app):
    """The page's own text and its alerts, with tags and Markdown's backslashes taken out."""
    assert not app.exception
    html = " ".join(each.proto.body for each in app.get("html") if not each.proto.body.startswith("<style>"))
    alerts = " ".join(each.value for each in (*app.error, *app.warning, *app.info, *app.success))
    text = unescape(re.sub(r"<[^>]*>", " ", re.sub(r"</?code>", "", html)))
    return " ".join([*text.split(), *re.sub(r"\\(.)", r"\1", alerts).split()])


def labelled(widgets, label, at=0):
    return [widget for widget in widgets if widget.label == label][at]
