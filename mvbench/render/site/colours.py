"""The site's colours, for the light theme and the dark theme.

Method families use Okabe and Ito's palette, and each also has its own marker shape.
"""

_THEME_COLOURS = {
    "page": ("#f8f7f4", "#0f131a"),
    "card": ("#ffffff", "#171c26"),
    "foreground": ("#1a2130", "#e9ecf2"),
    "quiet": ("#5a6375", "#a2abbc"),
    "rule": ("#e4e3df", "#2a3140"),
    "line": ("#a9afba", "#5d677a"),
    "accent": ("#0b5cad", "#7cbcf7"),
    "highlight": ("#eaf2fb", "#1c2a3d"),
    "heat": ("#62a8e5", "#1d62a6"),
    "bad": ("#b23c00", "#ffa273"),
    "linear": ("#d99500", "#f0c244"),
    "graph": ("#0072b2", "#56b4e9"),
    "factorisation": ("#009e73", "#2cc79c"),
    "deep": ("#d55e00", "#f5843a"),
    "ensemble": ("#c2649a", "#e394c0"),
    "other": ("#6b7280", "#a2abbc"),
}
LIGHT = {name: light for name, (light, _) in _THEME_COLOURS.items()}
DARK = {name: dark for name, (_, dark) in _THEME_COLOURS.items()}
FAMILIES = ("linear", "graph", "factorisation", "deep", "ensemble", "other")
