"""Simulated participants, written in the official THINGS-EEG2 layout."""
