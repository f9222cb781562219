"""How long and how far it is from one place to another. Nothing else knows how vehicles drive."""
