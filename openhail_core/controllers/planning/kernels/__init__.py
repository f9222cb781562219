"""What `planner` and `ppo` compile. A folder of its own, as the cache is keyed on the folder."""
