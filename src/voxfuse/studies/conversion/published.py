"""Tables 5.11 to 5.15 of the thesis, in percent. Rows are sources; columns are targets."""

import math

NA = math.nan
"""A voice into itself, and F1 into F2 from 10 sentences, whose files were damaged."""
VOICES = ("F1", "F2", "M1", "M2")
ROLES = ("source", "target", "other")

ORIGINALS = ((100, 0, 0, 0), (0, 100, 0, 0), (0, 0, 99, 1), (0, 0, 0, 100))

NUMBERS = {10: "5.12", 30: "5.13", 80: "5.14"}
"""By the number of training sentences."""
CONVERSIONS = {
    (10, "source"): ((NA, NA, 0, 0), (0, NA, 0, 0), (0, 0, NA, 0), (0, 16, 93, NA)),
    (10, "target"): ((NA, NA, 46, 100), (100, NA, 98, 100), (100, 98, NA, 100), (100, 84, 7, NA)),
    (10, "other"): ((NA, NA, 54, 0), (0, NA, 2, 0), (0, 2, NA, 0), (0, 0, 0, NA)),
    (30, "source"): ((NA, 0, 0, 0), (0, NA, 0, 0), (0, 0, NA, 0), (0, 9, 92, NA)),
    (30, "target"): ((NA, 99, 43, 100), (100, NA, 95, 100), (100, 98, NA, 100), (100, 91, 8, NA)),
    (30, "other"): ((NA, 1, 57, 0), (0, NA, 5, 0), (0, 2, NA, 0), (0, 0, 0, NA)),
    (80, "source"): ((NA, 0, 0, 0), (0, NA, 0, 0), (0, 0, NA, 0), (0, 5, 72, NA)),
    (80, "target"): (
        (NA, 100, 87, 100),
        (100, NA, 100, 100),
        (100, 99, NA, 100),
        (100, 95, 28, NA),
    ),
    (80, "other"): ((NA, 0, 13, 0), (0, NA, 0, 0), (0, 1, NA, 0), (0, 0, 0, NA)),
}

WITHIN, ACROSS = "Within sex", "Across sex"
BY_SEX = {(30, WITHIN): (23.0, 76.7, 0.3), (30, ACROSS): (1.1, 90.9, 8.0)}
"""For each role."""
