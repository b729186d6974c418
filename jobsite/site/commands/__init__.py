"""What the `jobsite` command does on a site's own machines."""
