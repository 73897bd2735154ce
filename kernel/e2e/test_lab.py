"""Live tables in a real JupyterLab. Screenshots go to the folder that SCREENSHOTS names, if it is set."""
import os
import tempfile
import time
import unittest
from pathlib import Path

import nbformat
from browser import open_lab, wait_for

SOURCE = """type Trade struct { Symbol string; Shares int; Price float64 }

trades := env.AddSource(func(ctx engine.Context, emit func(Trade)) error {
	for i := 0; ; i++ {
		price := 50 + float64(i%3*6) + 5*math.Sin(float64(i)/40+float64(i%3*2)) + rand.Float64()
		emit(Trade{[]string{"FERN", "MOSS", "REED"}[i%3], rand.Intn(100), math.Round(price*100) / 100})
		time.Sleep(10 * time.Millisecond)
	}
})"""
TABLE = 'trades.KeyBy("Symbol").Sum("Shares").CollectAsync()'
CHART = """highs := trades.KeyBy("Symbol").
	Window(engine.TumblingProcessingTimeWindows(200 * time.Millisecond)).Max("Price")
display.LineChart(highs, "window end", "Price", "Symbol")"""
BUSY = 'fmt.Println("busy")\nfor {}'
HOSTILE = 'env.FromData("<img src=x onerror=alert(1)>", "$1 and $2").CollectAsync()'
CELLS = [SOURCE, TABLE, CHART, BUSY, HOSTILE, ":jobs"]
PANEL = "(window.jupyterapp?.shell.currentWidget)"


class Lab(unittest.TestCase):
    def setUp(self):
        scratch = Path(self.enterContext(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        path = scratch / "work" / "trades.ipynb"
        path.parent.mkdir()
        cells = [nbformat.v4.new_code_cell(source) for source in CELLS]
        spec = {"name": "runnel", "display_name": "Go (Runnel)"}
        nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": spec}), path)
        self.page = self.enterContext(open_lab(path, scratch, 1040, 915))
        wait_for("the kernel", lambda: self.kernel_status() == "idle")
        self.command("application:toggle-left-area")

    def kernel_status(self):
        return self.page.js(f"{PANEL}?.sessionContext?.session?.kernel?.status")

    def command(self, name, arguments="{}"):
        self.page.js(f"void jupyterapp.commands.execute('{name}', {arguments})")

    def run_cell(self, source):
        self.page.js(f"{PANEL}.content.activeCellIndex = {CELLS.index(source)}")
        self.command("notebook:run-cell")

    def shown(self, source, selector):
        """Return the text of an element in a cell's output, or None if there is no such element."""
        cell = f"{PANEL}.content.widgets[{CELLS.index(source)}].node"
        return self.page.js(f"{cell}.querySelector('.jp-OutputArea-output {selector}')?.textContent")

    def see_change(self, source, selector):
        before = wait_for(selector, lambda: self.shown(source, selector))
        wait_for(f"{selector} to change", lambda: self.shown(source, selector) not in (before, None))

    def take_screenshots(self, folder):
        for theme in ("Light", "Dark"):
            self.command("apputils:change-theme", f"{{theme: 'JupyterLab {theme}'}}")
            time.sleep(4)
            self.page.screenshot(Path(folder, f"jupyterlab-{theme.lower()}.png"))

    def test_tables_move_while_another_cell_runs(self):
        for source in (SOURCE, TABLE, CHART):
            self.run_cell(source)
        self.see_change(CHART, "svg")
        if folder := os.environ.get("SCREENSHOTS"):
            self.take_screenshots(folder)

        self.run_cell(BUSY)
        wait_for("the busy cell to start", lambda: self.shown(BUSY, "pre"))
        for _ in range(3):
            self.see_change(TABLE, "tbody")
        self.assertEqual(self.kernel_status(), "busy")
        self.command("notebook:interrupt-kernel")
        wait_for("the interrupt", lambda: self.kernel_status() == "idle")

        self.run_cell(HOSTILE)
        rows = wait_for("the table of markup", lambda: self.shown(HOSTILE, "tbody"))
        self.assertIn("<img src=x onerror=alert(1)>", rows)

        self.run_cell(TABLE)
        wait_for("a new job", lambda: "job 4" in (self.shown(TABLE, ".runnel") or ""))
        self.run_cell(":jobs")
        self.assertIn("cancelled", wait_for("the list of jobs", lambda: self.shown(":jobs", "tbody tr")))
        self.assertIn("$1 and $2", self.shown(HOSTILE, "tbody"))  # MathJax has had its chance by now
