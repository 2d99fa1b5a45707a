"""A report that shows as its HTML page in a notebook."""

from html import escape

from fuzzops.report.html_report import page
from fuzzops.report.results import Report

_HEIGHT = 600  # pixels; the frame can be dragged to any other


class NotebookReport(Report):
    def _repr_html_(self) -> str:
        """A frame keeps the page's styles and the notebook's apart."""
        style = f"width:100%;height:{_HEIGHT}px;border:0;resize:vertical"
        return f'<iframe sandbox style="{style}" srcdoc="{escape(page(self))}"></iframe>'
