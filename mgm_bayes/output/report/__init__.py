"""One HTML file that shows a result, needs no network, and holds none of the table's rows."""

from pathlib import Path

import jinja2
import numpy as np
from markupsafe import Markup

from mgm_bayes.output.report import content
from mgm_bayes.results.network import Network
from mgm_bayes.results.summaries.groups import Groups
from mgm_bayes.support.files import FilePath, write_atomically
from mgm_bayes.support.labels import escape_control_characters, pluralize

_TEMPLATE_DIRECTORY = Path(__file__).parent


def write_report(
    result: Network,
    path: FilePath,
    *,
    title: str = "Mixed graphical model",
    note: str = "",
    groups: Groups | None = None,
    layout: object = None,
) -> None:
    """Write a verdict, the networks, the edges, the families, the diagnostics and the methods.

    `note` is plain text to go under the title, such as the source of the data.
    """
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATE_DIRECTORY),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    templates.filters |= {"format_value": _format_value, "pluralize": pluralize}
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    page = templates.get_template("page.html").render(
        content.build_context(result, groups, layout),
        title=title,
        note=note,
        read_asset=_read_asset,
    )
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(page, encoding="utf-8", errors="backslashreplace")


def _read_asset(name: str) -> Markup:
    return Markup((_TEMPLATE_DIRECTORY / name).read_text(encoding="utf-8"))


def _format_value(value: object) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, float | np.floating):
        digits = 0 if abs(float(value)) >= 100 else 3
        return "" if np.isnan(value) else f"{value:,.{digits}f}"
    return escape_control_characters(value)
