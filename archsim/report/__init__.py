"""Figures, pages and traces."""
