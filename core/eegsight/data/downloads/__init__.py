"""Fetching the public data sets: resumed, verified and unpacked safely."""
