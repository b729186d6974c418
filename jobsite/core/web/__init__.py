"""What every page and API call is built from."""
