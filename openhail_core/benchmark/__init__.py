"""The benchmark: fixed tasks, their baselines, and the table that compares with them."""
