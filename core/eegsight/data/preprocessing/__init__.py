"""From continuous recordings, or a lab's own epochs, to a folder that every method reads."""
