"""The report's views, captions, downloads and touch input, in a browser."""

from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from mgm_bayes.api.fit import get_network
from tests.output import synthetic_results
from tests.output.report import test_report
from tests.output.report.test_report import (
    download_file,
    open_report,
    read_column,
    read_listed_edges,
    write_report,
)
from tests.synthetic_fits import make_synthetic_fit, replace_posterior

browser = test_report.browser
PHONE = test_report.PHONE | {"viewport": {"width": 390, "height": 844}}
WIDE_SCREEN = {"viewport": {"width": 1920, "height": 1080}}
LABEL_BOXES = """graph.nodes().not('.unnamed').map((node) =>
    ({...node.renderedBoundingBox({includeNodes: false, includeOverlays: false})}))"""


@pytest.fixture(scope="module")
def item_report(tmp_path_factory):
    """Ten long labels; the `levels` and `curved` columns; a layout much wider than a phone."""
    fit = make_synthetic_fit(synthetic_results.ITEM_NAMES, degree=5)
    fit = replace_posterior(fit, curved=0.1 * get_network(fit).node_selected)
    layout = {name: (k % 5, k // 5) for k, name in enumerate(synthetic_results.ITEM_NAMES)}
    return write_report(fit, tmp_path_factory.mktemp("items"), layout=layout)


def get_rows(page, names):
    values = zip(*(read_column(page, name) for name in names), strict=True)
    return dict(zip(read_listed_edges(page), values, strict=True))


def test_every_lag_has_a_view_a_legend_and_its_own_downloads(browser, tmp_path):
    fit = synthetic_results.build_two_lag_fit()
    get_network(fit).other_networks["between"] = get_network(
        replace_posterior(fit.between, run={"converged": False})
    )
    with open_report(browser, write_report(fit, tmp_path)) as page:
        assert (
            f"Between subjects. {get_network(fit).other_networks['between'].describe_stopping()}"
            in page.inner_text("#verdict")
        )
        file_names = set()
        for index in range(4):
            page.select_option("#view", str(index))
            with page.expect_download() as download:
                page.click("#csv")
            file_names.add(download.value.suggested_filename)
        assert len(file_names) == 4
        page.select_option("#view", label="Across 2 occasions (lag 2)")
        assert get_rows(page, ["evidence"]) == {("sad", "pain"): ("present",)}
        assert "predicts another column, 2 occasions later" in page.inner_text("#legend")
        page.select_option("#view", "1")
        assert "predicts itself, 1 occasion later" in page.inner_text("#legend")


def test_no_arrowhead_is_under_its_targets_label(browser, tmp_path):
    fit = synthetic_results.build_dense_lagged_fit()
    with open_report(
        browser, write_report(fit, tmp_path, layout=synthetic_results.WHEEL_LAYOUT)
    ) as page:
        # A label's bounding box includes a margin for its outline.
        covered = page.evaluate("""graph.edges().map((edge) => {
            const tip = edge.targetEndpoint();
            const behind = edge.controlPoints()?.at(-1) ?? edge.sourceEndpoint();
            const length = Math.hypot(tip.x - behind.x, tip.y - behind.y);
            const {x, y} = interpolatePoints(tip, behind, 6 / length);
            const box = edge.target().boundingBox({includeNodes: false, includeOverlays: false});
            return box.x1 + 4 < x && x < box.x2 - 4 && box.y1 + 4 < y && y < box.y2 - 4;
        })""")
        assert covered == [False] * 49


def test_a_group_lists_its_own_interval_and_the_direction(browser, tmp_path):
    fit = synthetic_results.build_one_group_edge_fit()
    weights = fit.compare_groups().weights.query("source == 'sad' and target == 'worry'")
    with open_report(browser, write_report(fit, tmp_path)) as page:
        assert "is higher in yes than in no" in page.inner_text("#interactions")
        for level, direction in [("no", "lower than in yes"), ("yes", "higher than in no")]:
            page.select_option("#view", label=f"tired: {level}")
            assert "probability" not in page.evaluate("getTableColumns()")
            names = ["weight", "lower", "upper"]
            *numbers, text = get_rows(page, [*names, "difference"])["sad", "worry"]
            expected = weights.loc[weights["group"] == level, names].iloc[0]
            assert np.allclose(np.array(numbers, float), expected, atol=6e-4)
            assert text == direction
            assert page.evaluate("graph.$('#n1').edgesWith('#n2').length") == (level == "yes")


def test_a_slight_edge_is_labelled_and_downloaded(browser, tmp_path):
    with open_report(
        browser, write_report(synthetic_results.build_slight_edge_fit(), tmp_path)
    ) as page:
        assert get_rows(page, ["evidence"]) == {
            ("sad", "worry"): ("present but slight",),
            ("pain", "sleep"): ("present",),
        }
        table = pd.read_csv(download_file(page, "#csv"), index_col="source")
        assert table["negligible"].to_dict() == {"sad": True, "pain": False}


def test_the_saved_caption_explains_a_highlight(browser, item_report):
    def get_caption():
        texts = ElementTree.parse(download_file(page, "#svg")).findall(".//{*}text")
        return " ".join(text.text for text in texts)

    with open_report(browser, item_report) as page:
        assert "uncertain edges fade" in get_caption()
        test_report.press_node(page, 2, test_report.DESKTOP)
        caption = get_caption()
        assert f"Highlighted: the edges of {synthetic_results.ITEM_NAMES[2]}." in caption
        assert "uncertain edges fade" not in caption
        page.fill("#search", "3th")
        assert "the columns that match “3th”" in get_caption()


def test_a_wide_screen_shows_every_table_column(browser, item_report):
    with open_report(browser, item_report, WIDE_SCREEN) as page:
        assert {"levels", "curved"} <= set(page.evaluate("getTableColumns()"))
        assert (
            page.evaluate("getElement('listing').scrollWidth - getElement('listing').clientWidth")
            == 0
        )


def test_a_phone_labels_all_of_ten_nodes(browser, item_report):
    with open_report(browser, item_report, PHONE) as page:
        page.evaluate("updateLabels()")
        assert page.evaluate("graph.zoom() * FONT_SIZE") < 6.5  # The labels must be enlarged.
        boxes = page.evaluate(LABEL_BOXES)
        assert len(boxes) == 10
        margin = 3  # Of a bounding box, in pixels.
        for box in boxes:
            assert -margin <= box["x1"] < box["x2"] <= page.evaluate("graph.width()") + margin
        for first, second in combinations(boxes, 2):
            overlaps = [
                min(first[f"{axis}2"], second[f"{axis}2"])
                - max(first[f"{axis}1"], second[f"{axis}1"])
                for axis in "xy"
            ]
            assert min(overlaps) <= 2 * margin


def test_two_close_fingers_pan_and_zoom(browser, item_report):
    with open_report(browser, item_report, PHONE) as page:
        page.evaluate("getElement('graph').scrollIntoView({block: 'center'})")
        session = page.context.new_cdp_session(page)

        def drag_fingers(positions):
            """Each position is the midpoint's x and y, and the distance between the fingers."""
            for index, (x, y, distance) in enumerate(positions):
                points = [{"x": x + side * distance / 2, "y": y} for side in (-1, 1)]
                event = {"type": "touchMove" if index else "touchStart", "touchPoints": points}
                session.send("Input.dispatchTouchEvent", event)
            session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
            return page.evaluate("[graph.pan(), graph.zoom(), scrollY]")

        pan, zoom, scroll = page.evaluate("[graph.pan(), graph.zoom(), scrollY]")
        moved = drag_fingers([(150 + 20 * step, 400 + 10 * step, 60) for step in range(4)])
        assert moved[0] == pytest.approx({"x": pan["x"] + 60, "y": pan["y"] + 30}, abs=1)
        assert moved[1:] == pytest.approx([zoom, scroll])
        zoomed = drag_fingers([(195, 420, distance) for distance in (60, 90, 120)])
        assert zoomed[1] == pytest.approx(2 * zoom)
