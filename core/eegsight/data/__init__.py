"""Recordings and pictures on disk, read into a Dataset."""
