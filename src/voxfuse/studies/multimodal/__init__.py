"""Voice and face together: chapter 4 of Farrús's thesis."""
