"""The parts of the admins' pages: People, Connections and Audit."""
