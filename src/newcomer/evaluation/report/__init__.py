"""An evaluation for people to read: as text for the terminal, and as one HTML page."""
