"""Reading report pages and their figures."""

from dataclasses import replace
from html.parser import HTMLParser
from itertools import combinations

from loopcast.report.canvas import render_chart
from loopcast.report.page import build_parts, collect_charts
from loopcast.report.report_data import ReportData


class Page(HTMLParser):
    """A page's text, its elements with their attributes, and the text of each figure by id."""

    def __init__(self, html):
        super().__init__()
        self.texts = []
        self.elements = []
        self.figures = {}
        self._figure = None
        self.feed(html)
        self.text = " ".join(self.texts)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        if tag == "figure":
            self._figure = self.figures.setdefault(dict(attributes)["id"], [])

    def handle_endtag(self, tag):
        if tag == "figure":
            self._figure = None

    def handle_data(self, data):
        if data.strip() and self.lasttag not in ("style", "script"):
            self.texts.append(data.strip())
            if self._figure is not None:
                self._figure.append(data.strip())

    def find_figures(self, prefix):
        """Return the texts of each figure whose chart name starts with `prefix`."""
        return [texts for name, texts in self.figures.items() if name.partition("_")[2].startswith(prefix)]


def read_stored_page(run):
    return Page(run.directory.read("report.html").decode())


def collect_run_charts(*runs):
    return collect_charts(build_parts([ReportData(run) for run in runs]))


def find_label_collisions(chart):
    """The labels of a chart that overlap another, or that leave the figure."""
    collisions = []

    def draw_instrumented_figure():
        from matplotlib.text import Text

        figure = chart.draw()
        boxes = []

        def record_text_extent(text):
            def draw_and_record(renderer, draw_text=text.draw):
                draw_text(renderer)
                if text.get_visible() and text.get_text() and not text.get_rotation() % 90:
                    boxes.append((text.get_text(), text.get_window_extent(renderer).padded(-1)))

            text.draw = draw_and_record

        def collect_collisions(event):
            contains = figure.bbox.contains
            collisions.extend(name for name, box in boxes if not (contains(*box.min) and contains(*box.max)))
            collisions.extend(
                (first_name, second_name)
                for (first_name, first_box), (second_name, second_box) in combinations(boxes, 2)
                if first_box.overlaps(second_box)
            )

        for text in set(figure.findobj(Text)):
            record_text_extent(text)
        figure.canvas.mpl_connect("draw_event", collect_collisions)
        return figure

    render_chart(replace(chart, draw=draw_instrumented_figure), "svg")
    return collisions
