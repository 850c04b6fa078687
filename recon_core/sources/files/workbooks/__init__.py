"""Workbooks. python-calamine reads their cells, once each format's module has made safe what it would misread."""
