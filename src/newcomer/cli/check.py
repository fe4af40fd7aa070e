"""`newcomer check`"""

import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING

from typer import echo

from newcomer.cli import options
from newcomer.cli.reading import as_flags, reads
from newcomer.cli.tables import print_heading, print_table, printable
from newcomer.data.options import ReadOptions

if TYPE_CHECKING:
    from newcomer.data.sheet import Sheet


@reads()
def check(
    sources: options.Sources,
    *,
    reading: ReadOptions,
) -> None:
    """Say what is read from the data, how each column is used, and what looks wrong."""
    from newcomer.data import summary
    from newcomer.data.fees import likely_fees
    from newcomer.data.reading import read_with_events
    from newcomer.data.service_export import ServiceExport

    outlines: list[summary.TableSummary] = []
    exports: list[ServiceExport] = []

    def observe(tables: "Sequence[Sheet | ServiceExport]") -> None:
        exports.extend(table for table in tables if isinstance(table, ServiceExport))
        outlines.extend(
            summary.TableSummary.of(t) for t in tables if not isinstance(t, ServiceExport)
        )

    dataset, events = read_with_events(sources, reading, observe)
    events += [export.table() for export in exports]

    for outline in outlines:
        rows = "1 row" if outline.rows == 1 else f"{outline.rows:,} rows"
        print_heading(f"{outline.origin}: {rows} of {outline.part}", gap=outline is not outlines[0])
        uses = list(summary.column_uses(outline, dataset))
        print_table(("column", "used as", ""), [use for use in uses if use[1]])
        if unused := [heading for heading, role, _ in uses if not role]:
            echo(printable(f"Not used: {', '.join(unused)}"))
        if outline.words:
            print_table(("column", "value", "rows", "read as"), outline.words)
    for export in exports:
        print_heading(f"{export.origin}: a service's export", gap=bool(outlines))
        echo(summary.export_in_words(export))
    print_heading("In all", gap=True)
    for label, fact in summary.totals(dataset):
        echo(printable(f"{label:<14}{fact}"))
    if remarks := list(summary.likely_problems(dataset, outlines, events)):
        print_heading("Worth a look", gap=True)
        echo("\n".join(map(printable, remarks)))

    command = ["newcomer", "fit", *map(str, sources), *as_flags(reading), "--out", "model.newcomer"]
    print_heading("Next", gap=True)
    echo(printable(shlex.join(command)))
    if fees := likely_fees(dataset):
        echo("or, without the likely fees:")
        echo(printable(shlex.join([*command, *as_flags({"drop_items": fees})])))
