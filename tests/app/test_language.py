"""The app in Chinese, by the browser's language or the switch."""

import pytest
from support.app import expect
from support.english import english_in, has_chinese
from support.saved_models import counties, panel

SCREENS = ("data", "join", "space", "model", "results", "compare", "validate", "predict", "project")


def switch(user, code):
    with user.page.expect_navigation():
        user.page.select_option("#language", code)


@pytest.mark.parametrize("page", [{"locale": "zh-CN"}], indirect=True)
def test_a_chinese_browser_gets_every_screen_in_chinese_and_kept_results_follow_the_switch(user):
    table = panel().drop_duplicates(["id", "year"]).reset_index(drop=True)
    user.load_table(table.assign(x=table["x"].mask(table.index == 3)))
    user.load_map(counties())
    user.go("join")
    user.tick("是的，表格与地图连接正确")
    user.go("model")
    user.select("响应变量", "cases")
    user.select("暴露量", "pop")
    user.tick("x")
    user.select("基线", "space")
    user.select("x 的斜率", "shared")
    user.click("#fit")
    user.page.wait_for_selector("#formula_view .problem")
    refusal = user.page.inner_html("#formula_view .problem")
    assert "“略去含缺失值的行”" in refusal and not english_in(refusal)
    user.tick("略去含缺失值的行")
    user.fit()
    report = user.page.frame_locator("#report")
    expect(report.locator("#reading")).to_contain_text("点击一个区域")
    assert not english_in(report.locator("main").inner_html())
    user.go("validate")
    user.run("sensitivity")
    user.go("predict")
    user.run("forecast")
    figure = user.page.request.get(
        user.page.locator("#forecast img").evaluate("(image) => image.src"), headers={"accept-language": "zh"}
    ).body()
    for screen in SCREENS:
        user.go(screen)
        assert not english_in(user.page.content()), screen

    switch(user, "en")
    for screen in SCREENS:
        user.go(screen)
        assert not has_chinese(user.text()), screen
    user.go("predict")
    assert "Each place keeps the covariates" in user.text("#forecast")
    assert (
        user.page.request.get(
            user.page.locator("#forecast img").evaluate("(image) => image.src"),
            headers={"accept-language": "zh"},
        ).body()
        != figure
    )
    user.go("results")
    expect(report.locator("#findings")).to_contain_text("rate ratio")
    assert '<html lang="en">' in user.download("Report").read_text(encoding="utf-8")


def test_the_reports_advice_names_controls_and_no_python(user):
    user.prepare(panel().assign(cases=lambda table: table["cases"] * (1 + 5 * (table.index % 3 == 0))))
    user.choose_model()
    user.select("Kind of response", "poisson")
    user.select("The slope of x", "space")
    user.fit()
    text = user.page.frame_locator("#report").locator("main").inner_text()
    assert "Refit with the kind of response “Counts (negative binomial)”" in text and "“Placebo test”" in text
    assert "family=" not in text and "fit.placebo" not in text
    switch(user, "zh")
    expect(user.page.frame_locator("#report").locator(".gv-alarm")).to_contain_text("“计数（负二项分布）”")
