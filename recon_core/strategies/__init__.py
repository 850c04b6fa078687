"""Ways to get from two sides to the rows that the judge must see. `choice.narrow` picks one.

A strategy may drop only rows that it has shown to be unique and exactly equal on both sides.
"""
