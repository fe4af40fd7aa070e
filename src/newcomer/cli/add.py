"""`newcomer add`"""

from newcomer.cli import options
from newcomer.cli.outputs import check_output, conclude
from newcomer.cli.reading import FITTED, reads
from newcomer.data.options import Reading


@reads(without=FITTED)
def add(
    model: options.ModelFile,
    sources: options.Sources,
    out: options.ModelOut,
    *,
    reading: Reading,
) -> None:
    """Bring in new items, users, events or triples, with no training.

    For a known item or user, only the columns given change. --out may name MODEL itself.
    """
    from newcomer.recommender.recommender import load

    check_output(out, *sources)
    before = load(model)
    after = before.add(*sources, **reading)
    after.save(out)
    old, new = before.dataset, after.dataset
    growth = {
        "items": len(new.catalog) - len(old.catalog),
        "users": len(new.users) - len(old.users),
        "interactions": len(new.profiles.items) - len(old.profiles.items),
        "triples": len(new.catalog.triples) - len(old.catalog.triples),
    }
    counts = ", ".join(f"{name}: {count:,}" for name, count in growth.items())
    conclude(f"New {counts}. Hidden items: {new.catalog.hidden.sum():,}.\nWrote {out}.", out)
