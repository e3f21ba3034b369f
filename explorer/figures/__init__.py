"""Reports as plotly figures or SVG. Pure: no widgets."""
