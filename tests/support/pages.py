"""Reads a page that AppTest ran."""

import re
from html import unescape
from urllib.parse import parse_qsl


def shown(app):
    """The page's own text and its alerts, with tags and Markdown's backslashes taken out."""
    assert not app.exception
    html = " ".join(
        each.proto.body for each in app.get("html") if not each.proto.body.startswith(("<style>", "<script>"))
    )
    alerts = " ".join(each.value for each in (*app.error, *app.warning, *app.info, *app.success))
    text = unescape(re.sub(r"<[^>]*>", " ", re.sub(r"</?(code|mark)>", "", html)))
    return " ".join([*text.split(), *re.sub(r"\\(.)", r"\1", alerts).split()])


def follow(app, words):
    """Go to the address of the page's first own link that holds these words. The page is not yet run again."""
    html = " ".join(each.proto.body for each in app.get("html"))
    links = re.finditer(r'<a [^>]*href="\?([^"]*)".*?</a>', html, re.DOTALL)
    app.query_params = dict(parse_qsl(unescape(next(each[1] for each in links if words in unescape(each[0])))))
    return app


def labelled(widgets, label, at=0):
    return [widget for widget in widgets if widget.label == label][at]
