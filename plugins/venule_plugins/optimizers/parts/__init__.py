"""The searches and steps that optimizers share or combine."""
