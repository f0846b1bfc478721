"""The page: its template, style and scripts, the chart library and the data, all in one file."""

import base64
import dataclasses
import hashlib
import html
from collections.abc import Mapping
from importlib.resources import files

from streamlof.reports import thinning, wording
from streamlof.reports.contents import Contents
from streamlof.reports.incidents import QUIET_ROWS

# They share one scope, and each uses only those before it.
SCRIPTS = ("text", "data", "series", "figure", "rows", "charts", "kinds", "lists", "detail", "main")


@dataclasses.dataclass(frozen=True, repr=False)
class Report:
    """A finished report. As the last value of a notebook's cell, it shows there."""

    headline: str
    content: bytes  # the page, in UTF-8

    @property
    def html(self) -> str:
        return self.content.decode()

    def __repr__(self) -> str:
        return f"<Report: {self.headline}>"

    def _repr_html_(self) -> str:
        return (
            '<iframe title="streamlof report" sandbox="allow-scripts allow-downloads" '
            f'style="width:100%;height:900px;border:0" srcdoc="{html.escape(self.html)}"></iframe>'
        )


def _own(name: str) -> str:
    return (files(__package__) / "page" / name).read_text("utf-8")


def _allowed(script: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"


def render(
    contents: Contents, title: str, figures: Mapping[str, str], whole: bool, in_incident: bool
) -> Report:
    import jinja2
    from plotly.offline import get_plotlyjs

    run, faults = contents.run, contents.faults
    verdict = wording.verdict(run.totals, contents.incident_count, faults.missed, whole, in_incident)
    scripts = get_plotlyjs(), "\n".join(_own(f"{name}.js") for name in SCRIPTS)
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"count": "{:,}".format, "counted": wording.counted}
    page = environment.from_string(_own("page.html")).generate(
        contents._asdict(),
        title=title,
        verdict=verdict,
        totals=run.totals,
        figures=figures,
        roles=wording.grouped_roles(run.roles),
        quiet_rows=QUIET_ROWS,
        thinning=thinning,
        style=_own("page.css"),
        library=scripts[0],
        script=scripts[1],
        allowed=" ".join(map(_allowed, scripts)),
    )
    return Report(verdict.headline, b"".join(part.encode() for part in page))
