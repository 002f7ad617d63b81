import shutil
from contextlib import contextmanager
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from matplotlib.image import imread

import mgm_bayes as mgm
from mgm_bayes.api.fit import get_network
from mgm_bayes.output.plots import style
from mgm_bayes.pipeline import prepare
from tests.synthetic_fits import (
    make_synthetic_fit,
    make_synthetic_moderated_fit,
    make_synthetic_panel_fit,
    replace_posterior,
)

MARKUP = "</script><img src=x onerror=alert(1)>"
NAMES = ["colour", MARKUP, "<!--<script>", "{{ 7 * 7 }}", "年齢", "a & b", "=1+1", "q;=2", *"yz"]
PLAIN = ["colour", "sad", "worry", "tired", "pain", "sleep", "appetite"]
FLAGS = "disable-gpu disable-quic disable-background-networking disable-component-update"
DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 375, "height": 700}, "is_mobile": True, "has_touch": True}
SCREENS = pytest.mark.parametrize("screen", [DESKTOP, PHONE], ids=["desktop", "phone"])


@pytest.fixture(scope="module")
def fit():
    actual = make_synthetic_fit(NAMES, degree=5)
    probability, curved = actual.posterior.probability.copy(), np.zeros((10, 10))
    probability[0, 1] = probability[1, 0] = 1
    a, b = np.unravel_index(
        (get_network(actual).node_weight * get_network(actual).node_signed).argmax(), (10, 10)
    )
    curved[a, b] = curved[b, a] = 0.9
    return replace_posterior(actual, probability=probability, curved=curved)


@pytest.fixture(scope="module")
def report(fit, tmp_path_factory):
    groups = {MARKUP: NAMES[:4], "Rest": NAMES[4:]}
    return write_report(fit, tmp_path_factory.mktemp("report"), groups=groups)


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("The report's tests need chromium on PATH (apt-get install chromium).")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=chromium, args=[f"--{flag}" for flag in FLAGS.split()]
        )


def write_report(result, output_directory, **options):
    result.report(path := output_directory / "report.html", title=MARKUP, **options)
    return path


@contextmanager
def open_report(browser, path, screen=DESKTOP):
    """A report, which must raise no error or dialog, ask for nothing, and fit the screen."""
    page = browser.new_page(**screen, permissions=["clipboard-read", "clipboard-write"])
    trouble = []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error.message))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request.url))
    page.goto(path.as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") <= screen["viewport"]["width"]
    yield page
    page.close()
    assert trouble == []


def read_column(page, name):
    index = page.evaluate("(name) => getTableColumns().indexOf(name)", name)
    return page.locator(f"#edges tbody td:nth-child({index + 1})").all_text_contents()


def read_listed_edges(page):
    return list(zip(read_column(page, "from"), read_column(page, "to"), strict=True))


def count_drawn_edges(page):
    return page.evaluate("graph.edges().length")


def press_node(page, index, screen):
    page.locator("#graph").scroll_into_view_if_needed()
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    position = page.evaluate(f"graph.$('#n{index}').renderedPosition()")
    (page.tap if screen is PHONE else page.click)("#graph", position=position)


def download_file(page, button):
    with page.expect_download() as download:
        page.click(button)
    return download.value.path()


def is_in_view(page):
    return page.evaluate(
        "graph.nodes().map((node) => node.renderedPosition())"
        ".every(({x, y}) => 0 < x && x < getElement('graph').clientWidth"
        " && 0 < y && y < graph.height())"
    )


@SCREENS
def test_the_table_follows_sliders_search_sort_and_clicks(browser, fit, report, screen):
    edges = fit.edges()
    with open_report(browser, report, screen) as page:
        counts = [count_drawn_edges(page)]
        assert counts == [edges["selected"].sum()] == [len(read_listed_edges(page))]
        for control, value, rule in [
            ("#threshold", 0.95, "probability >= 0.95"),
            ("#threshold", 0.05, "probability >= 0.05"),
            ("#lightest", 0.15, "probability >= 0.05 and abs(weight) >= 0.15"),
        ]:
            page.fill(control, str(value))
            counts.append(count_drawn_edges(page))
            assert counts[-1] == len(edges.query(rule)) == len(read_listed_edges(page))
        assert len(set(counts)) == 4

        page.check("#everything")
        strongest = edges["weight"].iloc[np.argsort(-edges["weight"].abs(), kind="stable")]
        for expected in (strongest, strongest[::-1]):
            assert np.allclose(np.array(read_column(page, "weight"), float), expected, atol=6e-4)
            assert page.evaluate(
                "getElement('listing').scrollTop = 300, getElement('listing').scrollTop"
            )
            page.get_by_role("button", name="weight").click()
            assert page.evaluate("getElement('listing').scrollTop") == 0

        page.fill("#search", "<IMG")
        assert page.evaluate("graph.$('.found').map((node) => node.data('label'))") == [MARKUP]
        assert [MARKUP in pair for pair in read_listed_edges(page)] == [True] * (len(NAMES) - 1)
        page.fill("#search", "nowhere")
        assert "No column matches “nowhere”" in page.inner_text("#drawn")
        assert not read_listed_edges(page)
        page.fill("#search", "COL")
        page.press("#search", "Enter")
        assert page.inner_text("#listed").endswith("of colour.")

        page.click("#reset")
        assert count_drawn_edges(page) == counts[0]
        press_node(page, 1, screen)
        assert [MARKUP in pair for pair in read_listed_edges(page)] == [True] * fit.selected[
            MARKUP
        ].sum()
        page.keyboard.press("Escape")
        assert len(read_listed_edges(page)) == counts[0]


@SCREENS
def test_download_copy_and_print(browser, fit, report, screen):
    edges = fit.edges().query("probability >= 0.3 and abs(weight) >= 0.1")
    rule = f"{len(edges)} edges: edge probability ≥ 0.30 and |weight| ≥ 0.10."
    with open_report(browser, report, screen) as page:
        page.fill("#threshold", "0.3")
        page.fill("#lightest", "0.1")
        picture = ElementTree.parse(download_file(page, "#svg"))
        assert len(picture.findall(".//*[@class='edge']")) == len(edges)
        assert len(picture.findall(".//*[@class='edge']/*[@stroke-dasharray]")) == 1
        words = {text.text for text in picture.findall(".//{*}text")}
        assert words > {rule, MARKUP, "Rest", "negative", "curved", "年齢", "a & b"}
        with download_file(page, "#png").open("rb") as file:
            pixels = imread(file)[..., :3]
        for colour in (style.SIGN_COLOURS["negative"], style.GROUP_COLOURS[1]):
            assert (abs(pixels - to_rgb(colour)).max(-1) < 0.01).any()

        table = pd.read_csv(download_file(page, "#csv"))
        assert np.allclose(sorted(table["weight"]), sorted(edges["weight"]), atol=1e-6)
        inert = {"=1+1": "'=1+1", "q;=2": "q;'=2"}
        names = {*edges["source"], *edges["target"]}
        assert names > set(inert)
        assert {*table["source"], *table["target"]} == {inert.get(name, name) for name in names}

        page.click("#copy")
        page.wait_for_selector("#copied:has-text('Copied')")
        assert page.evaluate("navigator.clipboard.readText()") == fit.methods()

        page.emulate_media(media="print")
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        assert page.locator("#printed text", has_text=rule).is_visible()
        assert page.locator(f"#printed circle[fill='{style.GROUP_COLOURS[0]}']").is_visible()
        assert page.is_hidden("#threshold")


@SCREENS
def test_the_network_is_coloured_moved_and_refitted(browser, fit, report, screen):
    colours = "graph.nodes().map((node) => node.data('colour'))"
    with open_report(browser, report, screen) as page:
        assert pd.factorize(pd.Series(page.evaluate(colours)))[0].tolist() == [0] * 4 + [1] * 6
        page.select_option("#colouring", label="community")
        joined = fit.selected.any().to_numpy()
        actual = pd.Series(page.evaluate(colours))[joined]
        assert (actual.factorize()[0] == fit.communities()[joined].factorize()[0]).all()
        assert "community 1" in page.inner_text("#legend")

        pan, zoom = page.evaluate("[graph.pan(), graph.zoom()]")
        page.press("#graph", "ArrowRight")
        assert page.evaluate("graph.pan()")["x"] < pan["x"]
        page.click("#further")
        assert page.evaluate("graph.zoom()") < zoom
        for _ in range(3):
            page.click("#closer")
        assert not is_in_view(page)
        page.set_viewport_size({"width": 330, "height": 600})
        page.evaluate("new Promise((done) => setTimeout(done, 300))")
        assert is_in_view(page)


def test_on_a_phone_a_swipe_scrolls_the_page_and_names_stay_in_view(browser, report):
    with open_report(browser, report, PHONE) as page:
        page.evaluate("getElement('graph').scrollIntoView({block: 'center'})")
        pan, top = page.evaluate("[graph.pan(), scrollY]")
        touch = page.context.new_cdp_session(page)
        for kind, y in [("Start", 420), *(("Move", y) for y in range(400, 240, -20)), ("End", 0)]:
            points = [{"x": 180, "y": y}] * (kind != "End")
            touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
        page.wait_for_function(f"() => scrollY > {top + 80}")
        assert page.evaluate("graph.pan()") == pan

        assert (
            page.evaluate(
                "getElement('listing').scrollLeft = 300, getElement('listing').scrollLeft"
            )
            == 300
        )
        for name in page.locator("#edges tbody tr:first-child td").all()[:2]:
            assert 0 < name.bounding_box()["x"] < 187


def test_names_stay_text_and_details_say_what_numbers_cannot(browser, fit, report):
    with open_report(browser, report) as page:
        assert page.title() == page.inner_text("h1") == MARKUP
        assert page.locator("img[src=x]").count() == 0
        page.hover("#graph", position=page.evaluate("graph.$('#n1').renderedPosition()"))
        assert page.inner_text("#details").startswith(f"{MARKUP}\ngaussian")
        middle = page.evaluate("graph.$('#n0').edgesWith('#n1').renderedMidpoint()")
        page.hover("#graph", position=middle)
        details, weights = page.inner_text("#details"), fit.level_weights("colour", MARKUP)
        assert f"{weights['source_level'][weights['weight'].idxmax()]} with high" in details
        assert "Bayes factor: at least" in details
        assert sum(
            "at least" in factor for factor in read_column(page, "bayes_factor")
        ) < count_drawn_edges(page)

        # The page has the picture's layout, and bends its edges the same way.
        points = pd.DataFrame(page.evaluate("graph.nodes().map((node) => node.position())"))
        assert np.corrcoef(points["x"], fit.layout()["x"])[0, 1] > 0.9999
        assert np.corrcoef(points["y"], fit.layout()["y"])[0, 1] < -0.9999


def test_a_wide_table_gives_a_bounded_page_with_a_note(browser, tmp_path):
    wide = make_synthetic_fit([f"gene {k}" for k in range(150)], degree=5)
    wide = replace_posterior(
        wide, probability=get_network(wide).node_support.clip(0.02) * (1 - np.eye(150))
    )
    named = "graph.nodes().not('.unnamed').map((node) => node.data('label'))"
    with open_report(browser, path := write_report(wide, tmp_path), PHONE) as page:
        assert "5,000 best supported of 11,175 pairs" in page.inner_text("#held")
        assert count_drawn_edges(page) == wide.edges()["selected"].sum()
        page.evaluate("updateLabels()")
        assert "gene 1" in page.evaluate(named)  # the hub
        assert len(page.evaluate(named)) <= 60
        assert len(read_listed_edges(page)) == 200
        page.click("#more")
        assert len(read_listed_edges(page)) == count_drawn_edges(page)
        page.evaluate("focusNode(1), updateLabels()")
        assert set(page.evaluate(named)) == {
            "gene 1",
            *get_network(wide).labels[wide.selected["gene 1"]],
        }
        assert "At least" not in page.inner_text("#drawn")
        assert page.evaluate("state.threshold = 0.01, describeFilter()").startswith(
            "At least 5,000 edges"
        )
    assert path.stat().st_size < 2_000_000


def test_the_verdict_and_the_flags_follow_the_diagnostics(browser, tmp_path):
    generator, fit = np.random.default_rng(0), make_synthetic_fit(PLAIN)
    trace = generator.normal(20, 1, (4, 500))
    steady = replace_posterior(
        fit, draws=fit.posterior.draws[np.zeros(40, int)], traces={"edges": trace}
    )
    apart = replace_posterior(steady, traces={"edges": trace + np.c_[[0, 0, 0, 1.2]]})
    assert 1.08 < apart.diagnostics["r_hat"].iloc[0] < 1.15
    stopped = replace_posterior(apart, run={"converged": False, "tolerance": 0.005})
    for result, verdict in [(steady, "be trusted"), (apart, "with care"), (stopped, "Do not rely")]:
        with open_report(browser, write_report(result, tmp_path)) as page:
            assert verdict in page.inner_text("#verdict h2")
            assert bool(page.locator("#diagnostics .doubtful").count()) == (result is not steady)
            assert bool(page.locator("#edges .doubtful").count()) == (result is stopped)


@SCREENS
def test_a_moderated_report_switches_between_groups(browser, tmp_path, screen):
    fit = make_synthetic_moderated_fit(PLAIN)
    with open_report(browser, write_report(fit, tmp_path), screen) as page:
        assert "differ" in page.inner_text(".difference")
        assert page.inner_text("#interactions td") == "tired changes sad – worry"
        for level, weights in fit.group_networks().items():
            page.select_option("#view", label=f"tired: {level}")
            shown = dict(
                zip(read_listed_edges(page), map(float, read_column(page, "weight")), strict=True)
            )
            assert shown["sad", "worry"] == pytest.approx(weights.loc["sad", "worry"], abs=6e-4)


@SCREENS
def test_a_report_of_repeated_measures_switches_between_networks(browser, tmp_path, screen):
    fit = make_synthetic_panel_fit(PLAIN)
    with open_report(browser, write_report(fit, tmp_path), screen) as page:
        for index, network in enumerate(fit.networks.values()):
            page.select_option("#view", str(index))
            edges = network.edges().query("selected")
            ends = list(zip(edges["source"], edges["target"], strict=True))
            kind = tuple if network.design.pairs.is_lagged else frozenset
            shown = zip(
                map(kind, read_listed_edges(page)),
                map(float, read_column(page, "weight")),
                strict=True,
            )
            expected = dict(zip(map(kind, ends), edges["weight"], strict=True))
            assert dict(shown) == pytest.approx(expected, abs=6e-4)
            names = page.evaluate("graph.nodes(':visible').map((node) => node.data('label'))")
            assert set(names) == set(get_network(network).labels)
            heads = ElementTree.parse(download_file(page, "#svg")).findall(
                ".//*[@class='edge']/{*}polygon"
            )
            assert len(heads) == len(edges) * network.design.pairs.is_lagged


def test_a_lasso_report_names_what_was_left_out_and_holds_no_rows(browser, tmp_path):
    x = np.random.default_rng(0).normal(size=(60, 3)).cumsum(1).round(5)
    table = pd.DataFrame(x, columns=list("abc")).assign(
        patient=[f"P-{k}-secret" for k in range(60)]
    )
    lasso = mgm.fit_lasso(table, penalty=0.2)
    with open_report(browser, path := write_report(lasso, tmp_path), PHONE) as page:
        assert count_drawn_edges(page) == lasso.edges()["selected"].sum() > 0
        assert page.is_hidden("#threshold")
        assert "without probabilities" in page.inner_text("#verdict")
        assert "left out" in page.locator("#columns tr", has_text="patient").inner_text()
        assert list(pd.read_csv(download_file(page, "#csv"))) == list(lasso.edges())
    text = path.read_text(encoding="utf-8")
    assert not [cell for cell in table.to_numpy().ravel() if str(cell) in text]


def test_no_rare_value_name_or_left_out_cell_is_anywhere_in_the_file(tmp_path):
    generator = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "seen": np.repeat([f"Secret {a}{b}" for a in "ABCDEF" for b in "uvwxy"], 3),
            "ward": generator.permutation(["Northside"] * 44 + ["Southside"] * 43 + ["Secret"] * 3),
            "flag": generator.permutation(["Common"] * 86 + ["Secret flag"] * 4),
            "hits": np.r_[generator.binomial(197, 0.9, 89), 197],
            "site": "Secret clinic",
            "pressure": generator.normal(size=90),
        }
    )
    declared = {"seen": "categorical", "ward": "categorical", "hits": "binomial"}
    table = prepare(frame, families=declared, moderators=["ward"])
    fit = make_synthetic_moderated_fit(list(frame), table=table)
    fit.save(tmp_path / "fit.nc", rows=False)
    for result in (fit, mgm.load(tmp_path / "fit.nc")):
        text = write_report(result, tmp_path).read_text(encoding="utf-8")
        assert "ward: Northside" in text
        assert "Secret" not in text
        assert "trials=197" not in text
