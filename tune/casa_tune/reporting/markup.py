"""The templates of the HTML report, and a report's tables for a notebook."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from casa_tune.reporting.model import Report
from casa_tune.reporting.notes import descriptions, headline, notes
from casa_tune.reporting.tables import tables


def rendered(template: str, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(values)


def for_notebook(report: Report) -> str:
    """In the notebook's own style. The classes keep MathJax from reading a name as a formula."""
    return rendered(
        "notebook.html",
        status=headline(report),
        descriptions=descriptions(report),
        tables=tables(report),
        notes=notes(report),
    )
