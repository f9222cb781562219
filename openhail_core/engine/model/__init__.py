"""The rules of docs/model.md: vehicles, jobs, orders, requests, posts and money."""
