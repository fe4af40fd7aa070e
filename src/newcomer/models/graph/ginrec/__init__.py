"""GInRec: Jendal, Lissandrini, Dolog and Hose, KaRS 2023. docs/papers maps its equations."""
