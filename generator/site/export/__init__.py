"""Export of a gallery's notes as one Markdown document with images, to hand in or to read on GitHub.

`document` builds the document, `gfm` converts the author's text to GitHub Flavored Markdown, `images` draws
the diagrams, and `highlights` selects the cells to outline in them. `directory` writes the files, and by
default refuses to overwrite one that the user has modified since the previous export.
"""
