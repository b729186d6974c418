"""Jobs as they are saved: their settings, and the versions of their workflows."""
