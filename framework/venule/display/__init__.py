"""Turn one table or one figure into what people see: HTML, CSV, LaTeX, SVG and PDF.

This knows nothing of studies, so both a result in a notebook and the report can use it.
"""
