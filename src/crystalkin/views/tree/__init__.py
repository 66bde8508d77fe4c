"""The family tree as a figure."""

from crystalkin.views.tree.figure import save_tree, tree_svg

__all__ = ["save_tree", "tree_svg"]
