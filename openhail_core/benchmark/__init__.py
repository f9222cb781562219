"""The benchmark: four fixed tasks, their baselines, and the table that compares with them."""
