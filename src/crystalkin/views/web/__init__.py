"""What the report and the explorer share: the template engine, common parts and the style sheet."""
