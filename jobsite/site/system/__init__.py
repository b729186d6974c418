"""The site as its operator sees it: the system page, metrics, the banner and the heartbeat."""
