"""What the commands and `evaluate` do, with no printing: roles, split, fit, score, save."""
