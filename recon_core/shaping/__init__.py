"""Gives a side its agreed shape before it is compared: several files stacked, columns unpivoted, values looked up."""
