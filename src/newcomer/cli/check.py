"""`newcomer check`"""

import shlex

from typer import echo

from newcomer.cli import options
from newcomer.cli.tables import print_heading, print_table


def check(
    sources: options.Sources,
    columns: options.Columns = None,
    scale: options.RatingScale = None,
    liked_from: options.LikedFrom = None,
) -> None:
    """Say what is read from the data, and how each column is used."""
    from newcomer.data import summary
    from newcomer.data.reading import assemble
    from newcomer.data.sources import open_sources

    ends = options.parse_scale(scale)
    sheets = open_sources(sources, options.parse_pairs("--column", columns))
    outlines = [summary.Outline.of(sheet) for sheet in sheets]
    dataset, _ = assemble(sheets, scale=ends, liked_from=liked_from)

    for outline in outlines:
        rows = "1 row" if outline.rows == 1 else f"{outline.rows:,} rows"
        print_heading(f"{outline.origin}: {rows} of {outline.part}", gap=outline is not outlines[0])
        print_table(("column", "used as", ""), list(summary.column_uses(outline, dataset)))
    print_heading("In all", gap=True)
    for label, fact in summary.totals(dataset):
        echo(f"{label:<14}{fact}")
    if doubts := list(summary.doubts(dataset)):
        print_heading("Worth a look", gap=True)
        echo("\n".join(doubts))

    flags = [word for pair in columns or [] for word in ("--column", pair)]
    flags += [f"--scale={scale}"] if scale else []
    flags += [] if liked_from is None else [f"--liked-from={liked_from:g}"]
    print_heading("Next", gap=True)
    echo(shlex.join(["newcomer", "fit", *map(str, sources), *flags, "--out", "model.newcomer"]))
