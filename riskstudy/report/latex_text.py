"""Any text as LaTeX that prints it, and that pdfLaTeX compiles with no extra package."""

import re
import unicodedata

from riskstudy.report.words import one_line

DEFINITIONS = {
    r"\mathbb": r"\providecommand{\mathbb}{\mathbf}",
    r"\rsletter": (
        r"\DeclareRobustCommand{\rsletter}[1]{\ifnum\ifdefined\Umathchar1\else\ifnum\pdfstrcmp{\encodingdefault}{OT1}"
        r"=0 0\else\ifcsname u8:\detokenize{#1}\endcsname1\else0\fi\fi\fi=1 #1\else"
        r"\PackageWarning{riskstudy}{A letter is printed as ?. Use LuaLaTeX for it}?\fi}"
    ),
}
"""The line that a file needs if it uses each command. `\\rsletter` prints a letter if the document's fonts can."""

_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
_GREEK_NAMES = {letter: unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda") for letter in _GREEK}
_MATHS = {
    **{letter: "\\" + (name if letter.islower() else name.title()) for letter, name in _GREEK_NAMES.items()},
    **dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", (rf"\mathrm{{{latin}}}" for latin in "ABEZHIKMNOPTXo"), strict=True)),
    **{"ε": r"\varepsilon", "ϵ": r"\epsilon", "φ": r"\varphi", "ϕ": r"\phi", "ϑ": r"\vartheta", "ϱ": r"\varrho"},
    **{"ς": r"\varsigma", "ϖ": r"\varpi", "∂": r"\partial", "∇": r"\nabla", "∆": r"\Delta", "ℓ": r"\ell"},
    **{"∞": r"\infty", "−": "-", "≤": r"\leq", "≥": r"\geq", "≠": r"\neq", "≈": r"\approx", "∝": r"\propto"},
    **{"√": r"\surd", "‖": r"\|", "→": r"\to", "←": r"\gets", "∈": r"\in", "∉": r"\notin", "′": "'", "″": "''"},
    **{"∑": r"\sum", "∏": r"\prod", "∫": r"\int", "∼": r"\sim", "≡": r"\equiv", "≪": r"\ll", "≫": r"\gg"},
    **{"⊂": r"\subset", "∪": r"\cup", "∩": r"\cap", "∅": r"\emptyset", "⊥": r"\perp", "⊤": r"\top", "∘": r"\circ"},
    **{"⋅": r"\cdot", "∗": r"\ast", "∣": r"\mid", "⊗": r"\otimes", "⟨": r"\langle", "⟩": r"\rangle", "∓": r"\mp"},
}
_TEXT = {
    **{letter: "\\" + letter for letter in "#$%&_{}"},
    **{letter: f"{{{letter}}}" for letter in "[]*"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    "\N{NO-BREAK SPACE}": "~",
    **{"<": r"\textless{}", ">": r"\textgreater{}", "`": r"\textasciigrave{}", '"': r"\texttt{\char34}"},
    **{letter: letter for letter in "ßøØæÆœŒłŁı¡¿§¶†‡°±×÷·µ£€¥©®½¼¾–—…‘’“”•‰"},  # LaTeX's own fonts have these.
}
_TEXT_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327", "`'^~=u.\"rHvdc", strict=True)
)
_MATH_ACCENTS = {
    **{"\u0302": r"\hat", "\u0303": r"\tilde", "\u0304": r"\bar", "\u0305": r"\bar", "\u0306": r"\breve"},
    **{"\u0301": r"\acute", "\u0307": r"\dot", "\u0308": r"\ddot", "\u030c": r"\check", "\u20d7": r"\vec"},
}
_CLUSTER = re.compile(".[\u0300-\u036f\u20d0-\u20ff]*")


def latex_text(text: str) -> str:
    """`text` with LaTeX's special characters escaped, and Greek, accents and signs written as commands."""
    written = _CLUSTER.sub(lambda found: _letter(found[0]), unicodedata.normalize("NFC", one_line(text)))
    # Doubled dashes, quotes and commas would join into other signs, and two scripts in a row into a double one.
    return re.sub(r"(?<!\\)([-',])(?=\1)", r"\1{}", written)


def _letter(cluster: str) -> str:
    """One letter with any accents that follow it."""
    if cluster in _TEXT or cluster.isascii():
        return _TEXT.get(cluster, cluster)
    base, *accents = list(unicodedata.normalize("NFD", cluster))
    if len(cluster) == 1 and base.isascii() and accents and all(accent in _TEXT_ACCENTS for accent in accents):
        for accent in accents:
            base = f"\\{_TEXT_ACCENTS[accent]}{{{base}}}"
        return base
    return f"${maths}$" if (maths := _maths(cluster)) else "".join(map(_foreign, cluster))


def _foreign(letter: str) -> str:
    return _TEXT.get(letter, letter) if letter.isascii() else rf"\rsletter{{{letter}}}"


def _maths(cluster: str) -> str | None:
    """A letter in math mode, or None if LaTeX has no command for it."""
    if cluster in _MATHS or (cluster.isascii() and (cluster.isalnum() or cluster in "+=()")):
        return _MATHS.get(cluster, cluster)
    base, *accents = list(unicodedata.normalize("NFD", cluster))
    if accents:
        inner = _maths(base) if all(accent in _MATH_ACCENTS for accent in accents) else None
        for accent in accents if inner else ():
            inner = f"{_MATH_ACCENTS[accent]}{{{inner}}}"
        return inner
    style, plain = unicodedata.decomposition(base).partition(" ")[0], unicodedata.normalize("NFKC", base)
    if style not in ("<super>", "<sub>", "<font>") or len(plain) > 1 or not (inner := _maths(plain)):
        return None
    if style != "<font>":
        return f"{{}}{'^' if style == '<super>' else '_'}{{{inner}}}"
    name = unicodedata.name(base)
    font = r"\mathbb" if "DOUBLE-STRUCK" in name else r"\mathcal" if "SCRIPT" in name else ""
    return f"{font}{{{inner}}}" if plain.isupper() else inner
