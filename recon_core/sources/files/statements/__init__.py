"""Bank statements. Each format's module gives `Statement`s, and `reading` makes one table of them."""
