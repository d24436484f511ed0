"""The one epoch loop, and the sources, schedules and stopping rules that are plugged into it."""
