"""Telling a vendor, by a signed webhook, that its jobs on a branch broke or were fixed."""
