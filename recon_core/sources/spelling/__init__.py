"""The ways that people write numbers and dates, as patterns and as SQL that reads them."""
