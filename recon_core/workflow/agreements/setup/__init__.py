"""Automatic set-up: the names, pairs, key and window that Recon proposes for two sides."""
