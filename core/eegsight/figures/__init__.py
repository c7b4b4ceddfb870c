"""Plotly figures of a study."""
