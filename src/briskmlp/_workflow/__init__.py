"""What the commands and `evaluate` do, with no flags or printing: roles, split, fit, score, save."""
