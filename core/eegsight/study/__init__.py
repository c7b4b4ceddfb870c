"""The study folder: schema, writer, lazy reader and import."""
