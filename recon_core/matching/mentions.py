"""SQL for whether a value stands in a text, whatever the case, accents, spaces and punctuation.

Both are cut into words and numbers. The value is mentioned if some of the text's, one after the other, spell it.
"""

from recon_core.duck import Sql, literal

# A number keeps its points, so that 411 is not in 411.50. Where a script has no spaces, each character is a word.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_ANY_WORD = rf"[{_UNSPACED}]|[^\PL{_UNSPACED}]+|\pN+(?:\.\pN+)*"
_ASCII_WORD = r"[a-z]+|[0-9]+(?:\.[0-9]+)*"
LONGEST = 200  # characters of a value. A longer one is prose, and no reference


def words(text: Sql) -> Sql:
    folded = f"replace(lower(strip_accents({text})), 'ß', 'ss')"
    found = (
        f"if(strlen({text}) = length({text}), regexp_extract_all(lower({text}), {literal(_ASCII_WORD)}), "
        f"regexp_extract_all({folded}, {literal(_ANY_WORD)}))"
    )
    return f"if(contains({text}, '.'), [replace(word, '.', '') FOR word IN {found}], {found})"


def spelled(value: Sql) -> Sql:
    """A value's letters and digits, or NULL if it has none or too many."""
    letters = f"array_to_string({words(value)}, '')"
    return f"[if(length(own) BETWEEN 1 AND {LONGEST}, own, NULL) FOR own IN [{letters}]][1]"


def phrases(texts: Sql, longest: int, wanted: Sql) -> Sql:
    """A query for the rows of `texts`, which has a `mention`, once for each `phrase` of `wanted` that stands in it."""
    cut = f"SELECT * EXCLUDE (mention), {words('mention')} AS words FROM {texts}"
    starts = f"SELECT *, unnest(range(1, len(words) + 1)) AS first FROM ({cut})"
    ends = f"SELECT *, unnest(range(first, least(len(words) + 1, first + {longest}))) AS last FROM ({starts})"
    found = f"SELECT * EXCLUDE (words, first, last), array_to_string(words[first:last], '') AS phrase FROM ({ends})"
    return f"SELECT DISTINCT * FROM ({found}) WHERE phrase IN (SELECT phrase FROM {wanted})"


def is_plainly_mentioned(value: Sql, text: Sql) -> Sql:
    """A quick test that settles most pairs without cutting the text. Where it fails, `is_mentioned` decides."""
    has_word = f"(ascii({value}) BETWEEN 48 AND 57 OR ascii({value}) | 32 BETWEEN 97 AND 122)"
    spaced = (f"' ' || replace(lower({each}), '-', ' ') || ' '" for each in (text, value))
    return f"(contains({', '.join(spaced)}) AND strlen({value}) <= {LONGEST} AND {has_word})"


def is_mentioned(value: Sql, text: Sql) -> Sql:
    """The test of `phrases` for one pair."""
    spans = "[[array_to_string(cut[first:last], '') FOR last IN range(first, len(cut) + 1)] FOR first IN starts]"
    starts = "[place FOR place IN range(1, len(cut) + 1) IF prefix(wanted, cut[place])]"
    exact = f"[list_contains(flatten({spans}), wanted) FOR starts IN [{starts}]][1]"
    checked = f"[if(contains(array_to_string(cut, ''), wanted), {exact}, false) FOR cut IN [{words(text)}]][1]"
    return f"coalesce([{checked} FOR wanted IN [{spelled(value)}]][1], false)"
