"""The compiled part of the vector envs. It is compiled only for those who use it."""
