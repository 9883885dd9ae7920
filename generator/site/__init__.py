"""Generation of a site's files from `GalleryResults`. This package never calls the model directly.

`plan` lists the site as `BuildTarget`s: output paths, a cache key and a function that builds the contents.
`writer` owns the output directory, and builds only the targets whose inputs, code or output files changed.
`pages/` and `components/` build template contexts, `graphics/` draws images, `messages/` formats numbers as
sentences, `markdown/` renders notes and lessons, and `export/` writes a gallery as a Markdown document.
`urls.UrlBuilder` builds every link.
"""
