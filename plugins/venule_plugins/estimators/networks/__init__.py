"""Networks with one hidden layer: RBF-WASD and back-propagation."""
