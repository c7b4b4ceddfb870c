"""Scores, statistics and geometry, computed from a study."""
