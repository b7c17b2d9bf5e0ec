"""What `export` wrote."""

from transformer_cli.export.exporter import Export
from transformer_cli.views.console import facts, show
from transformer_cli.views.scores import SCORE_NAMES, score_text


def show_export(export: Export) -> None:
    rows = [
        ("folder", export.folder),
        ("size", f"{export.bytes / 1e6:.1f} MB, {export.precision}"),
        ("checked", f"the run's own output for {export.equal} of {export.compared} sentences"),
    ]
    if export.member is not None:
        rows.append(("member", f"{export.member} of the ensemble, alone"))
    for name, score in export.scores.items():
        alone, together = score_text(name, score), score_text(name, export.ensemble_scores[name])
        rows.append((SCORE_NAMES[name], f"{alone}, where the ensemble has {together}"))
    show(facts(rows))
