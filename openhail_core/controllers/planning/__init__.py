"""The controllers that look ahead at expected demand: `planner` and `ppo`."""
