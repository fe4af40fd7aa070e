"""GInRec: Jendal, Lissandrini, Dolog and Hose, KaRS 2023. docs/ginrec.md maps its equations."""
