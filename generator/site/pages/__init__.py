"""One module for each kind of page.

A site page's module defines `<Page>Inputs`, which is all the data that the page may depend on, and
`build_<page>_context`, which converts those inputs to the named tuples that its template renders. Templates
compute nothing. The page's build key includes a hash of its inputs, so it cannot miss a dependency.

A part of a page that is costly to rebuild, such as a sentence's card on the index page, has its own inputs,
context function and template. Its HTML is cached, and is one of its page's inputs.
"""
