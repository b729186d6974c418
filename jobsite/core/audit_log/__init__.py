"""Reading the audit log: its pages, calls and exports."""
