"""The parts of the pages, a folder for each page."""
