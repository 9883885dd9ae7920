"""Code that test modules share. Importing a module here loads no model and no browser."""
