"""Pictures to latents, cached."""
