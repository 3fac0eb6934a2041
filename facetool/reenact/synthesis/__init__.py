"""Reenactment: from two captured faces and the target's frames to new frames."""
