"""Every built-in component."""
