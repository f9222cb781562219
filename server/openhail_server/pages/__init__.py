"""The pages that the server serves itself, and the read-only JSON behind them."""
