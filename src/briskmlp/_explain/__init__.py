"""Training laid open: one recorded step, a check of its gradients, and a recorded run."""
