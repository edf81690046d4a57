"""A run's settings: read, checked and explained."""
