"""The table of agreement, and one page that holds every table and figure."""

import base64
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from tidings import __version__
from tidings.config.files import OUTPUTS
from tidings.files import BUNDLE, atomic
from tidings.formats.tables import write_csv

_MAX_ROWS = 150  # longer tables are named, not shown
_CAPTIONS = {name: caption for files in OUTPUTS.values() for name, caption in files.items() if caption}


def agreement(parts: list[Path], out: Path) -> None:
    """Join the steps' rows of agreement into one table."""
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


def _place(path: Path) -> tuple:
    """A study's own files come before its subfolders', and among them the numbered tables, then the figures."""
    return len(path.parts), not path.name.startswith("table"), not path.name.startswith("figure"), path


def _item(path: Path) -> dict[str, Any]:
    kind, _, rest = path.stem.partition("-")
    title = f"{kind} {int(rest[:2])}" if kind in ("table", "figure") else path.stem.replace("-", " ")
    subfolder = path.parent.name if len(path.parts) > 3 else ""  # below results/STUDY/
    item = {"title": title.capitalize(), "caption": _CAPTIONS[path.name], "file": str(path), "of": subfolder}
    if path.suffix == ".png":
        return item | {"image": base64.b64encode(path.read_bytes()).decode()}
    table = pd.read_csv(path)
    return item | (_cells(table) if len(table) <= _MAX_ROWS else {})


def page(sections: dict[str, list[Path]], agreement: Path, out: Path) -> None:
    """The report, from each study's files in `sections`. Those not there, as before `events` has run, are left out."""
    compared, shown = pd.read_csv(agreement), []
    for study, paths in sections.items():
        items = [_item(path) for path in sorted(paths, key=_place) if path.is_file() and path.name in _CAPTIONS]
        rows = compared[compared["study"].str.startswith(study)]
        judged = rows["agrees"].dropna().astype(bool)
        counts = {"agree": int(judged.sum()), "differ": int((~judged).sum()), "unjudged": len(rows) - len(judged)}
        if items:
            shown.append({"name": study, "entries": items, "agreement": _cells(rows) if len(rows) else None, **counts})
    template = jinja2.Environment(autoescape=True).from_string((BUNDLE / "resources" / "report.html").read_text())
    with atomic(out) as draft:
        draft.write_text(template.render(studies=shown, version=__version__))
