"""Whole jobs: from a folder of recordings to a study."""
