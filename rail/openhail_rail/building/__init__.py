"""Building task packs from the publishers' files."""
