"""A length of time in one spelling, whichever format held it."""


def write_duration(nanoseconds: int) -> str:
    """Hours, minutes and seconds as databases write them, such as 36:00:00 or -00:00:01.5."""
    seconds, fraction = divmod(abs(nanoseconds), 10**9)
    minutes, seconds = divmod(seconds, 60)
    hours, minutes = divmod(minutes, 60)
    sign = "-" if nanoseconds < 0 else ""
    return f"{sign}{hours:02}:{minutes:02}:{seconds:02}.{fraction:09}".rstrip("0").rstrip(".")
