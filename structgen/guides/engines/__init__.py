"""Other engines behind the same `Guide`."""
