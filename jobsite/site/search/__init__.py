"""One search box for everything that a user may see."""
