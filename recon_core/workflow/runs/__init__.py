"""Starting, queueing, finishing and listing runs, and carrying work from one run to the next."""
