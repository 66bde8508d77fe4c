"""Powder diffraction: the lines that tell a child from its parent. It needs no database."""
