"""A module for each target, whose seeds() yields small valid inputs."""
