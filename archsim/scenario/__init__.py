"""Scenarios, their inputs, their results, and the folders that hold those."""
