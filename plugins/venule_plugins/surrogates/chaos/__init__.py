"""What the polynomial chaos surrogates share: bases, least squares, validation and indices."""
