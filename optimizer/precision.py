"""How exactly a curve is given out as a line."""

TOLERANCE_M = 0.05  # half of what the interface promises
DIGITS = 8  # of a degree: a millimetre
