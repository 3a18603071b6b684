"""Published models, read with their formats' own libraries and solved by `venule.ode`."""
