"""Crystallographic Information Files."""
