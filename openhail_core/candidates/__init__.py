"""The decisions that are allowed now, what each leads to, and how scores become an action."""
