"""Numbers as people write them. The SQL here gives plain decimal text, so that nothing passes through a float."""

from dataclasses import dataclass
from typing import Literal

from recon_core.duck import Sql, literal

PLAIN = r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?"
NOT_FINITE = r"(?i)\s*[-+]?(?:nan|inf|infinity)\s*"
LEADING_ZERO = r"^[^0-9.,]*0[0-9]|^[+][0-9]{7,}$"  # or a telephone number
# Unlike a code, an amount that is padded with zeros has a minus sign, or cents and a sign or many zeros.
PADDED_AMOUNT = r"\s*(?:-0[0-9]+(?:[.,][0-9]+)?|0[0-9]+(?:[.,][0-9]+)?-|(?:[+]0|000)[0-9]+[.,][0-9]{2,4}[+]?)\s*"
DASH = r"\s*[-–—]\s*"
DEBIT, CREDIT = r"[0-9.\s](?:DR|Dr)\.?\s*$", r"[0-9.\s](?:CR|Cr)\.?\s*$"

_GAP = r"[\s\x{a0}\x{202f}\x{2009}]*"
_GROUP_MARKS = r" '’\x{a0}\x{202f}\x{2009}"
_USUAL_CODES = "AUD|BRL|CAD|CHF|CNY|CZK|DKK|EUR|GBP|HKD|HUF|INR|JPY|KRW|MXN|NOK|NZD|PLN|SEK|SGD|TRY|USD|ZAR"
_USUAL_CURRENCY = rf"(?:[A-Z]{{0,2}}\p{{Sc}}|{_USUAL_CODES}|kr|zł|Kč)"
# The rest of ISO 4217, and the signs that are written in letters. A longer one stands before its beginning.
_LETTERED = """
    AED AFN ALL AMD ANG AOA ARS AWG AZN BAM BBD BDT BGN BHD BIF BMD BND BOB BSD BTN BWP BYN BZD CDF CLP CNH COP CRC CUP
    CVE DJF DOP DZD EGP ERN ETB FJD FKP GEL GHS GIP GMD GNF GTQ GYD HNL HRK HTG IDR ILS IQD IRR ISK JMD JOD KES KGS KHR
    KMF KPW KWD KYD KZT LAK LBP LKR LRD LSL LYD MAD MDL MGA MKD MMK MNT MOP MRU MUR MVR MWK MYR MZN NAD NGN NIO NPR OMR
    PAB PEN PGK PHP PKR PYG QAR RMB RON RSD RUB RWF SAR SBD SCR SDG SHP SLE SOS SRD SSP STN SVC SYP SZL THB TJS TMT TND
    TOP TTD TWD TZS UAH UGX UYU UZS VES VND VUV WST XAF XCD XCG XOF XPF YER ZMW ZWG FCFA CFA KSh Ksh TSh USh Dhs[.]? DH
    SFr[.]? Fr[.]? Rs[.]? Rp[.]? RM Tk Bs[.]? Gs[.]? S/[.]? kr[.] Kr[.]? Ft lei kn din[.]? TL KM KD BD QR SR E£ R Q
    руб[.]? грн[.]? лв[.]? 円 元 원 đ د[.]إ ر[.]س
"""
ANY_CURRENCY = rf"(?:kr[.]|{_USUAL_CURRENCY}|{'|'.join(_LETTERED.split())})"
# Letters beside a whole number, as in RM101 or TOP 10, are more often a code.
LETTERED_AMOUNT = r"[0-9][.,][0-9]{2}"
_MINUS = "-−–"


@dataclass(frozen=True)
class Style:
    """The forms that are numbers only in a column which shows that it holds amounts."""

    lettered: bool = False  # with any currency's letters, or with DR and CR
    dash_is_zero: bool = False
    negative: Literal["DR", "CR"] = "DR"


BASIC = Style()
LETTERED = Style(lettered=True)


def pattern(mark: str, style: Style = BASIC) -> str:
    """Matches a whole cell that is a number with this decimal mark."""
    point, thousands = (r"\.", ",") if mark == "." else (",", r"\.")
    whole = (
        rf"[0-9]+|[1-9][0-9]{{0,2}}(?:{thousands}[0-9]{{3}})+|[1-9][0-9]{{0,2}}(?:[{_GROUP_MARKS}][0-9]{{3}})+"
        rf"|[1-9][0-9]?(?:{thousands}[0-9]{{2}})+{thousands}[0-9]{{3}}"
    )
    padded = rf"0[0-9]*{point}[0-9]+[+]"  # as COBOL writes it. A bare 65+ is an age group
    return f"{_decorated(rf'(?:(?:{whole})(?:{point}[0-9]*)?|{point}[0-9]+)', style)}|{padded}"


def _decorated(body: str, style: Style) -> str:
    money = ANY_CURRENCY if style.lettered else _USUAL_CURRENCY
    size = rf"{body}(?:[eE][-+]?[0-9]{{1,3}})?"
    before, after, sign = rf"(?:{money}{_GAP})?", rf"(?:{_GAP}(?:%|{money}))?", rf"[{_MINUS}+]{_GAP}"
    forms = (
        rf"(?:{sign})?{before}{size}{after}",
        rf"{before}{sign}{size}",
        rf"{before}{size}{after}{_GAP}[{_MINUS}]{after}",
        rf"{before}{size}{after}{_GAP}(?:DR|CR|Dr|Cr)\.?" if style.lettered else "",
        rf"{before}\({_GAP}{before}{size}{after}{_GAP}\){after}",
        rf"{money}{_GAP}-|-{_GAP}{money}",  # the accounting format's zero
        DASH if style.dash_is_zero else "",
    )
    return rf"{_GAP}(?:{'|'.join(filter(None, forms))}){_GAP}"


EITHER_MARK = _decorated(rf"[0-9.,{_GROUP_MARKS}]*[0-9][.,]?[+]?", LETTERED)


def matches(text: Sql, regex: str) -> Sql:
    return f"regexp_full_match({text}, {literal(regex)})"


def currency(text: Sql, style: Style = BASIC) -> Sql:
    """The cell's currency, one spelling for each that has a sign of its own."""
    if style.lettered:
        unsigned = f"regexp_replace({text}, '(^|[^A-Z])(?:DR|CR|Dr|Cr)[.]? *$', '')"
        written = f"nullif(rtrim(regexp_extract({unsigned}, {literal(ANY_CURRENCY)}), '.'), '')"
    else:
        written = f"nullif(regexp_extract({text}, {literal(_USUAL_CURRENCY)}), '')"
    return f"coalesce((MAP {{'EUR': '€', 'GBP': '£', 'JPY': '¥', 'USD': '$', 'US$': '$'}})[{written}], {written})"


def parse(text: Sql, mark: str, style: Style = BASIC) -> Sql:
    """Plain decimal text, or NULL where the cell is not a number with this decimal mark."""
    # The point of Rs. or kr. is no decimal mark.
    bare = f"regexp_replace({text}, '(\\pL|/)[.]', '\\1', 'g')" if style.lettered else text
    body = f"regexp_extract({bare}, {literal(rf'[0-9.,][0-9.,{_GROUP_MARKS}]*')})"
    digits = f"rtrim(replace(regexp_replace({body}, '[^0-9{mark}]', '', 'g'), ',', '.'), '.')"
    size = f"coalesce(nullif({digits}, ''), '0')"
    exponent = f"coalesce(TRY_CAST(regexp_extract({text}, '[0-9][eE]([-+]?[0-9]+)', 1) AS INTEGER), 0)"
    shifted = shift(size, f"{exponent} - if(contains({text}, '%'), 2, 0)")
    signs = f"(?:^|[^eE])[{_MINUS}(]" + (f"|{DEBIT if style.negative == 'DR' else CREDIT}" if style.lettered else "")
    negative = f"regexp_matches({text}, {literal(signs)})"
    unsigned = f"if(regexp_matches({text}, '[0-9][eE]|%'), {shifted}, {size})"
    return f"CASE WHEN {matches(text, pattern(mark, style))} THEN if({negative}, '-', '') || {unsigned} END"


def written_digits(text: Sql, *, plain: bool) -> Sql:
    """The digits that a cell writes, without its signs and marks. `plain` says that it matches PLAIN."""
    return f"replace(ltrim({text}, '-'), '.', '')" if plain else f"regexp_replace({text}, '[^0-9]', '', 'g')"


def expand(text: Sql) -> Sql:
    """Plain decimal text for a number that a program wrote, perhaps with an exponent. NaN and infinities give NULL."""
    mantissa, exponent = "split_part(ltrim(t, '-'), 'e', 1)", "split_part(t, 'e', 2)::INTEGER"
    scientific = _let("t", f"lower({text})", f"if(t[1] = '-', '-', '') || {shift(mantissa, exponent)}")
    return (
        f"CASE WHEN {matches(text, '-?[0-9]*[.]?[0-9]+')} THEN {text} "
        f"WHEN {matches(text, '-?[0-9.]+[eE][-+]?[0-9]+')} THEN {scientific} END"
    )


def single_text(value: Sql) -> Sql:
    """A 32-bit float's shortest round-trip text. A cast writes 343126.125 where 343126.12 is enough."""
    text = f"CAST({value} AS VARCHAR)"
    shorter = (f"printf('%.{digits}g', CAST({value} AS DOUBLE))" for digits in (6, 7, 8))
    tries = " ".join(f"WHEN TRY_CAST({each} AS FLOAT) = {value} THEN {each}" for each in shorter)
    return f"CASE WHEN strlen({text}) < 8 OR abs({value}) < 1e-37 THEN {text} {tries} ELSE {text} END"


def canonical(plain: Sql) -> Sql:
    """The one spelling of a plain decimal: no zeros that say nothing, and no sign on zero."""
    bare = "regexp_replace(rtrim(ltrim(if(contains(p, '.'), p, p || '.'), '-0'), '0'), '^[.]', '0.')"
    return _let("p", plain, f"regexp_replace(if(p[1] = '-', '-', '') || rtrim({bare}, '.'), '^-0$', '0')")


def not_finite(text: Sql) -> Sql:
    """NaN and the infinities in one spelling each, and any other text as it is."""
    name = f"if(contains(lower({text}), 'nan'), 'NaN', if(contains({text}, '-'), '-Infinity', 'Infinity'))"
    return f"if({matches(text, NOT_FINITE)}, {name}, {text})"


def shift(digits: Sql, places: Sql) -> Sql:
    """Unsigned decimal text with its point moved to the right."""
    moved = (
        "CASE WHEN n.point <= 0 THEN '0.' || repeat('0', -n.point) || n.digits "
        "WHEN n.point >= length(n.digits) THEN n.digits || repeat('0', n.point - length(n.digits)) "
        "ELSE left(n.digits, n.point) || '.' || substr(n.digits, n.point + 1) END"
    )
    parts = f"{{digits: replace({digits}, '.', ''), point: length(split_part({digits}, '.', 1)) + {places}}}"
    return _let("n", parts, moved)


def _let(name: str, value: Sql, body: Sql) -> Sql:
    """Evaluates `value` once, however often `body` names it."""
    return f"list_transform([{value}], lambda {name}: {body})[1]"
