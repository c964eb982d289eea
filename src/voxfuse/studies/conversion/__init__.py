"""Converted voices against an identifier and a system: section 5.3 of Farrús's thesis."""
