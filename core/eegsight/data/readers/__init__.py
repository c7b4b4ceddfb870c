"""One module per way of storing epochs."""
