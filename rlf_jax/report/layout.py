"""Fills the templates of the reports, which extend `layout.html.jinja`."""

from typing import Any

import jinja2

from rlf_jax.report import numbers

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("rlf_jax", "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["with_error"] = numbers.with_error


def render(template: str, **values: Any) -> str:
    """`template` is a path in the package, such as `report/report.html.jinja`."""
    return _TEMPLATES.get_template(template).render(values)
