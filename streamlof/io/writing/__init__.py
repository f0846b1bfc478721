"""Scored rows out, in any of the formats that are read."""
