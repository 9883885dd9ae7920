"""Parts of pages. Each module builds the template context of a section that one or more pages include."""
