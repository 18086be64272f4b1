"""Standmate: a practice partner beside the music stand."""
