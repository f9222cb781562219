"""The Gymnasium side: spaces, observations, masks, summaries and vector envs."""
