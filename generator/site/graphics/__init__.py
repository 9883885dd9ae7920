"""Graphics: PNG diagrams and thumbnails, geometry for SVG figures and charts, and lesson image checks."""
