"""Recipes, training, saving and loading, comparing and batch runs."""
