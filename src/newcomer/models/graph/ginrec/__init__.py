"""GInRec: Jendal, Lissandrini, Dolog and Hose, KaRS 2023. See docs/papers/ginrec.md."""
