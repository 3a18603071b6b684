"""Published equations for the glomerular filtration rate."""
