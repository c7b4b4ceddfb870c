"""How closely reconstructions resemble the pictures that were seen."""
