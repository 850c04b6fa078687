"""Keeping the records: the audit trail, evidence packs, backups, retention and people who leave."""
