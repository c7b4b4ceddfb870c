"""Figures, tables and a methods paragraph, ready for a paper."""
