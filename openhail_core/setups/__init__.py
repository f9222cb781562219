"""The three set-ups for learners: single choices, zones, and one agent for each vehicle."""
