"""Built-in models, one to a file."""
