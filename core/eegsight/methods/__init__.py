"""Recipes that turn training trials into a decoder."""
