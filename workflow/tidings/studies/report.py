"""The table of agreement, and one page that holds every table and figure."""

import base64
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from tidings import __version__
from tidings.config import CAPTIONS
from tidings.files import BUNDLE, atomic
from tidings.formats.tables import write_csv

_MAX_ROWS = 150  # longer tables are named, not shown


def agreement(parts: list[Path], out: Path) -> None:
    write_csv(pd.concat(pd.read_csv(path, dtype={"agrees": object}) for path in parts), out)


def _cells(table: pd.DataFrame) -> dict[str, Any]:
    def text(value: Any) -> str:
        return "" if pd.isna(value) else f"{value:.4g}" if isinstance(value, float) else str(value)

    # A column with one value throughout reads better as a line under the table.
    constant = [name for name in ("data", "study") if name in table and table[name].nunique() == 1]
    rows = table.drop(columns=constant)
    return {
        "columns": [name.replace("_", " ") for name in rows],
        "rows": [[text(value) for value in row] for row in rows.itertuples(index=False)],
        "data": table["data"].iloc[0] if "data" in constant else "",
    }


def _item(path: Path, caption: str) -> dict[str, Any]:
    kind, _, rest = path.stem.partition("-")
    title = (
        f"{kind.capitalize()} {int(rest[:2])}"
        if kind in ("table", "figure")
        else path.stem.replace("-", " ").capitalize()
    )
    item = {"title": title, "caption": caption, "file": str(path)}
    if path.suffix == ".png":
        return item | {"image": base64.b64encode(path.read_bytes()).decode()}
    table = pd.read_csv(path)
    return item | (_cells(table) if len(table) <= _MAX_ROWS else {})


def page(sections: dict[str, list[Path]], agreement: Path, out: Path) -> None:
    """`sections` lists each study's files. Those that do not exist, as before `events` has run, are left out."""
    compared, shown = pd.read_csv(agreement), []
    for study, paths in sections.items():
        paths = sorted(
            (path for path in paths if path.is_file() and path.name in CAPTIONS),
            key=lambda p: (len(p.parts), not p.name.startswith("table"), not p.name.startswith("figure"), p),
        )
        items = [
            _item(path, CAPTIONS[path.name]) | {"of": path.parent.name if len(path.parts) > 3 else ""} for path in paths
        ]
        rows = compared[compared["study"].str.startswith(study)]
        judged = rows["agrees"].dropna().astype(bool)
        counts = {"agree": int(judged.sum()), "differ": int((~judged).sum()), "unjudged": len(rows) - len(judged)}
        if items:
            shown.append({"name": study, "entries": items, "agreement": _cells(rows) if len(rows) else None, **counts})
    template = jinja2.Environment(autoescape=True).from_string((BUNDLE / "resources" / "report.html").read_text())
    with atomic(out) as draft:
        draft.write_text(template.render(studies=shown, version=__version__))
