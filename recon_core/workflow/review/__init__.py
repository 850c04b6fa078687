"""What people do with a finished run: read it, work through its findings, sign it and share it."""
