"""The report of a joint model, in a browser."""

from support.browser import browser, page  # noqa: F401
from support.joint_studies import panel_model


def test_each_outcomes_own_page_works_inside_the_joint_one(page, tmp_path):  # noqa: F811
    both = panel_model(terms="space(0 + x, share='s')").fit(integrate=False, threads=1)
    page.goto(both.report(tmp_path / "both.html").as_uri())
    assert "b is high where a is high" in page.inner_text("#loadings")
    for k, response in enumerate(("y", "cases"), 1):
        frame = page.frame_locator(f"#outcome-{k} iframe")
        assert frame.locator("h1").inner_text() == response
        # The outcome's script fills this list.
        assert frame.locator("#view option").count() > 0
