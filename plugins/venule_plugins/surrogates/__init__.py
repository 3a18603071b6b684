"""Built-in surrogates, one to a file, and the parts that they share."""
