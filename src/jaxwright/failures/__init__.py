"""Reads a log, and names the failure in it."""
