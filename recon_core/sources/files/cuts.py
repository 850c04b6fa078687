"""The words with which a program says that it cut an export short, or failed."""

import re

_EXPORT = r"(?:export|extract|results?|result set|output|data|report|file|list|download|query|rows|records)"
_ROWS = r"(?:rows?|records?|lines?|results?|entries|items?|transactions?)"
_BEEN = r"(?:(?:is|are|was|were|has been|have been|may be|may have been|might be) )?"
_LIMIT = rf"(?:(?:{_ROWS}|export|size|data|download) limit|max(?:imum|\.)? (?:number of )?{_ROWS})"
_NUMBER = r"[0-9][0-9,.]*k?"
# Only set phrases and counts, so that what matches can be quoted: the rest of a line may hold a row's values.
_CUT = re.compile(
    rf"(?i)\b(?:{_EXPORT} {_BEEN}(?:truncated|incomplete|cut (?:off|short)|omitted)"
    r"|^truncated(?! to \w+ (?:decimal|char))"
    rf"|(?:truncated|limited|capped) (?:at|after|to) (?:the first )?{_NUMBER} {_ROWS}"
    rf"|exceed(?:s|ed) the (?:allowed|maximum|permitted) (?:volume|size|number|limit)"
    rf"|{_LIMIT}(?: of {_NUMBER})? {_BEEN}(?:reached|exceeded)|(?:reached|exceed(?:s|ed)) (?:the )?{_LIMIT}"
    rf"|limit {_BEEN}reached|too many {_ROWS}|(?:only|showing) (?:the )?first {_NUMBER}|first {_NUMBER} {_ROWS} only"
    rf"|more {_ROWS} (?:are )?(?:available|exist|not shown)|not all {_ROWS}|partial {_EXPORT}"
    rf"|{_EXPORT} {_BEEN}(?:failed|aborted|cancell?ed|interrupted|terminated|timed out)|an error (?:has )?occurred"
    r"|^(?:fatal )?error(?= *:| at line| [0-9])|(?:statement|query) timeout|timeout expired|out of memory"
    r"|lost connection|connection (?:was )?(?:lost|reset)"
    r"|(?:ORA|TNS|PLS)-[0-9]{5}|SP2-[0-9]{4}|SQL[0-9]{4,5}[NC]|SQLSTATE|Msg [0-9]+, Level [0-9]+"
    r"|(?:export|ausgabe|liste|ergebnis) (?:wurde |ist )?(?:abgeschnitten|abgebrochen|gekürzt|unvollständig))\b"
)
_SOME_OF_ALL = re.compile(rf"(?i)\b([0-9][0-9,.]*) of ([0-9][0-9,.]*) {_ROWS}\b")


def words_of_a_cut(text: str) -> str | None:
    """The words of the text that say so, if any."""
    text = " ".join(text.split()).lstrip("*#-!([.… ")
    if (some := _SOME_OF_ALL.search(text)) and re.sub("[,.]", "", some[1]) != re.sub("[,.]", "", some[2]):
        return some[0]
    found = (each for each in _CUT.finditer(text) if not re.search(r"(?i)\bno $", text[: each.start()]))
    return next((each[0] for each in found), None)
