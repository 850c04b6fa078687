"""Writing terms and having them approved."""
