"""From what the watchers find to what someone on call is told."""
