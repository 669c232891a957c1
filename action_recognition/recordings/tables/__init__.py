"""Reads and writes tables of positions."""
