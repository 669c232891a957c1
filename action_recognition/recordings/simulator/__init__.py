"""Simulated performers and their actions."""
