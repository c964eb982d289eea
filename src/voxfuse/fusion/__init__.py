"""From score columns to one calibrated likelihood ratio."""
