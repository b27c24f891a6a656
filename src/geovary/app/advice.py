"""The library's messages, with the app's controls in place of the Python and the command line that they name."""

import re
from contextlib import AbstractContextManager
from functools import lru_cache

from geovary.app.model_menu import BASELINES, FAMILIES, METHODS, ROLES
from geovary.translation import speaking

_READING = "under “Reading options”"
_ORDER = "“Order of periods that are words” on the Check screen"
_SYSTEM = "“Coordinate system” on the Neighbours or mesh screen"
_DROP = "“Leave out rows with a missing value”"
_BASELINE = "On the Model screen, set “The baseline” to"

# A sentence that matches is replaced whole, by the first that it matches.
_SENTENCES = {
    r"\bsheet=": "Choose one under “Sheet”.",
    r"\blayer=": "Choose one under “Layer”.",
    r"\bdecimal=": f"Choose the “Decimal mark”, {_READING}.",
    r"\bencoding=": f"Choose its “Text encoding”, {_READING}.",
    r"\bdayfirst=": f"Say what “01/02/2024 means”, {_READING} on the Data screen.",
    r"\bordered=True|pass ordered categories": f"List the periods from first to last, in {_ORDER}.",
    r"^A missing covariate stops": f"A missing covariate stops the fit, unless you tick {_DROP}.",
    r"data\.replace\(": f"If it stands for a missing value, empty those cells in your file, and tick {_DROP}.",
    r"make their coordinates missing": f"Correct those rows, or empty their coordinates and tick {_DROP}.",
    r"^If they are lengths, give their system": f"If they are lengths, write their system, or planar, in {_SYSTEM}.",
    r'^Use family="\{instead': "Choose a “Kind of response” for positive values.",
    r'^Use family="delta_\{': "Choose a “Kind of response” that allows zeros.",
    r"leave out curved=True": "{label} has only two values, so its effect cannot be curved.",
    r"gv\.families\.cox": "A freer baseline hazard needs Python: the app has no control for it.",
    r"\bmissing=.drop": f"Fill them in, or tick {_DROP}.",
    r"--number\b|--amount\b|Convert it to numbers": (
        "Correct those cells, or tick the column under “Text that is really numbers” or “Text that is amounts with "
        "a unit”, on the Check screen."
    ),
    r"GeoDataFrame\.dissolve": (
        "Each area must appear once: choose another “Area id in the map”, or merge each area's parts in a GIS."
    ),
    r"GeoDataFrame\.to_crs": f"Clear {_SYSTEM}.",
    r"^Give one with crs=": f"Give one in {_SYSTEM}.",
    r"^Draw or remove those areas": "Draw or remove those areas in a GIS.",
    r"Areas\.from_edges": "",
    r"^Use neighbours='knn'": "Under “Neighbours are”, choose the nearest areas or those within a distance.",
    r"shorter distance=": "Choose a shorter “Distance”, fewer nearest areas, or areas that touch.",
    r"pandas\.to_datetime": "Round it in your file to the periods that you mean, such as days, months or years.",
    r"mesh\.contains": "Otherwise remove those rows from the file.",
    r"^Remove those rows, or ask for rates": "Remove those rows, or tick “Give rates, without the exposure”.",
    r"\boffset=False": "Add them, or tick “Give rates, without the exposure”.",
    r"\bcodes=": f"For the numbers instead, tick the column under “Labelled columns to read as numbers”, {_READING}.",
    r"^Say which: crs=": f"Say which, by writing EPSG:4326 or planar in {_SYSTEM}.",
    r"^Leave out cutoff=": "Clear “Shortest edge of the mesh”, and the fit refines the mesh until the results settle.",
    r"\bMesh vertices=": "For a finer mesh, give a shorter “Shortest edge of the mesh”; it takes longer.",
    r"data\.drop_duplicates": "If they were copied by mistake, keep one of each in your file.",
    r"\bby=.year.|\bcell=\[": "",
    r"^Build the grid with gv\.repeat_grid": (
        "Give every period the same cells, with an area of 0 for any that should not count."
    ),
    r"Add spacetime\(1\)|without interaction=False": f"{_BASELINE} “{BASELINES['drift']}”.",
    r"Add space\(1\)": f"{_BASELINE} vary.",
    r"\bcategories=\[": "List them from the lowest to the highest, under “Order of the categories”.",
    r"\bcategories=": "Choose a “Reference category” that occurs in every level, or use a group effect.",
    r"^Say which value is the event": "Choose “The event”.",
    r"^For the reverse, write": "For the reverse, choose “The event”.",
    r"^Give such columns as coords=": f"Choose such columns, and write EPSG:4326 in {_SYSTEM}.",
    r"^With se=": "With “Known standard errors”, no noise is estimated. Untick all under “The noise depends on”.",
    r"leave out se=|\bbounds=|\bwith_lags\b|^Use fit\.(coef|predict)\(": "",
    r"^Give both the same weights=": "Give both the same “Weights”.",
    r"leave out weights=": (
        "If a row is the mean of n values, choose no “Weights”, and tick a column of log(n) under “The noise "
        "depends on”."
    ),
    r"\bgv\.repeat_grid makes\.|\bcategory= or times=": "",
    r"^Give at least two models": "Tick at least two fits.",
    r"^Fit both to the same rows": "Tick only fits of the same response and rows.",
    r"^Compare their rmse": "Compare their rmse on the Validate screen.",
    r"^To see their maps beside": "To see their maps beside its own, run “Placebo test” on the Validate screen.",
    r"\bdraws=[\d{]": f"Choose the method “{METHODS['bayes']}”, or a simpler model.",
}

# Then these, wherever they stand.
_PHRASES = {
    r"Add s\((.+?)\) to the formula": rf"Set the slope of \1 to “{ROLES['curve']}”",
    r"(?<!~ )(?<!\+ )offset\(log\((?:\.\.\.|exposure)\)\)(?: to the formula)?": "“Exposure”",
    r"\b([Aa]dd) ((?:time|spacetime)\(1.*)": r"\1, in “Your own formula” on the Model screen, \2",
    r"with within=": "with within= in “Your own formula”",
    r"\bpass extrapolate=True": "tick “Allow cells far outside the data”",
    r"give coords=\(.*?\), east first": "exchange “East or longitude” and “North or latitude” on the Check screen",
    r"(?:give|build the mesh with) crs=(?:'([^']*)'|(\{\w+!r\}))": rf"write \1\2 in {_SYSTEM}",
    r"^neighbours=(?:'\w+'|\{\w+!r\})(?= measures)": "This rule for neighbours",
    r"\btrials=": "“Number of trials”",
    r"\bcutoff=(?=[\d{])": "The shortest edge ",
    r"\bcutoff=": "“Shortest edge of the mesh”",
    r"\bcrs=(?=['\"{])": "the “Coordinate system” is ",
    r"\bcrs=": _SYSTEM,
    r"(?:^|(?<=\. ))area=": "The cells' area",
    r"\barea=": "the cells' area",
    r"\bfit\.sensitivity\(\)": "“Sensitivity” on the Validate screen",
    r"\bfit\.placebo\([^)]*\)": "“Placebo test” on the Validate screen",
    r"\bfit\.varies\(\)": "“Does it vary?” in the report",
    r"\bgv\.cross_validate\b": "“Validation” on the Validate screen",
    r"\bgv\.compare\b(?:\([^)]*\))?": "the Compare screen",
}

_OPTIONS = {"family": ("the kind of response", FAMILIES), "method": ("the method", METHODS)}
_QUOTED = r"""["'](\w+)["']"""


def in_app(language: str) -> AbstractContextManager[None]:
    """Within it, each message is in this language, and names the app's controls."""
    return speaking(language, reworded)


@lru_cache(maxsize=4096)
def reworded(english: str) -> str:
    """A message's English, with its placeholders still unfilled. The catalogues translate what this returns."""
    text = " ".join(filter(None, map(_sentence, re.split(r"(?<=[.?]) (?=[A-Z]|fit\.|bounds=)", english))))
    for pattern, words in _PHRASES.items():
        text = re.sub(pattern, words, text)
    return re.sub(rf"\b(family|method)=({_QUOTED}(?:(?:,| or|, or|, then) {_QUOTED})*)", _option, text)


def _sentence(sentence: str) -> str:
    return next((words for sign, words in _SENTENCES.items() if re.search(sign, sentence)), sentence)


def _option(found: re.Match[str]) -> str:
    """Rewrites an option such as family="tweedie" or "gamma" with the labels that the screen has for them."""
    noun, labels = _OPTIONS[found[1]]
    return f"{noun} " + re.sub(_QUOTED, lambda name: f"“{labels.get(name[1], name[1])}”", found[2])
