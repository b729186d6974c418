"""Jobs as code: a project as YAML, and applying many documents as one change."""
