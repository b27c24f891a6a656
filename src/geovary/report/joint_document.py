"""The report of a joint model: its loadings, and then each outcome's own page in a frame."""

from collections.abc import Mapping
from pathlib import Path

from geovary.assess.checks.checklist import check
from geovary.assess.text.joint_sentences import loading_findings
from geovary.files import PathLike, write_text
from geovary.report.document import environment, report_html
from geovary.report.text_tables import table_of
from geovary.results.joint.tables import loading_table
from geovary.results.model.fitted_model import FittedModel
from geovary.translation import commas, current_language, sentences, tr


def write_joint_report(fits: Mapping[str, FittedModel], path: PathLike) -> Path:
    loadings = loading_table(fits)
    alarms = [
        tr("Outcome {name}: {problem}", name=name, problem=sentences(row.finding, row.advice))
        for name, fit in fits.items()
        for row in check(fit).itertuples()
        if row.verdict == "fail"
    ]
    page = environment().get_template("joint.html")
    text = page.render(
        language=current_language(),
        title=tr("Joint model of {names}", names=commas(fits)),
        heading=tr("Loadings"),
        caption=tr(
            "A loading multiplies a shared field in a later outcome. At 1 the field acts there as it does in its "
            "first outcome, at 0 not at all, and below 0 in the opposite direction. It shows that two outcomes "
            "vary together, and not that one causes the other."
        ),
        alarms=alarms,
        findings=loading_findings(loadings),
        loadings=None if loadings.empty else table_of(loadings),
        pages={name: report_html(fit) for name, fit in fits.items()},
    )
    return write_text(path, text)
