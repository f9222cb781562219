"""The compiled part of the choice set-up. It is compiled only for those who use it."""
