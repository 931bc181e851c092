"""Scenarios, their inputs and their results."""
