"""`newcomer check`"""

import shlex

from typer import echo

from newcomer.cli import options
from newcomer.cli.reading import as_flags, reads
from newcomer.cli.tables import print_heading, print_table, printable
from newcomer.data.options import Reading


@reads()
def check(
    sources: options.Sources,
    *,
    reading: Reading,
) -> None:
    """Say what is read from the data, how each column is used, and what looks wrong."""
    from newcomer.data import summary
    from newcomer.data.doubts import doubts, likely_fees
    from newcomer.data.reading import assemble
    from newcomer.data.sources import open_sources

    sheets = open_sources(sources, **reading)
    outlines = [summary.Outline.of(sheet) for sheet in sheets]
    dataset, events = assemble(
        sheets, scale=reading.get("scale"), liked_from=reading.get("liked_from")
    )

    for outline in outlines:
        rows = "1 row" if outline.rows == 1 else f"{outline.rows:,} rows"
        print_heading(f"{outline.origin}: {rows} of {outline.part}", gap=outline is not outlines[0])
        uses = list(summary.column_uses(outline, dataset))
        print_table(("column", "used as", ""), [use for use in uses if use[1]])
        if unused := [heading for heading, role, _ in uses if not role]:
            echo(printable(f"Not used: {', '.join(unused)}"))
    print_heading("In all", gap=True)
    for label, fact in summary.totals(dataset):
        echo(f"{label:<14}{fact}")
    if remarks := list(doubts(dataset, outlines, events)):
        print_heading("Worth a look", gap=True)
        echo("\n".join(map(printable, remarks)))

    command = ["newcomer", "fit", *map(str, sources), *as_flags(reading), "--out", "model.newcomer"]
    print_heading("Next", gap=True)
    echo(printable(shlex.join(command)))
    if fees := likely_fees(dataset):
        echo("or, without the likely fees:")
        echo(printable(shlex.join([*command, *as_flags({"drop_items": fees})])))
