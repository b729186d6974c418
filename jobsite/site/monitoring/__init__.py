"""The System page, the metrics and the health check."""
