"""SQLite: learners, pieces, sessions and assignments."""
