"""Runs a translation method over a corpus, and audits and sandboxes it. No Django here."""
