"""What every figure shares: shapes, lettering, the journal style, and SVG, PDF and PNG files."""
