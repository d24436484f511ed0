"""Training laid open: one recorded step, a check of its gradients, and problems to watch."""
