"""Changes that something is waiting for. A row is written with the change, and removed with its consequences."""
