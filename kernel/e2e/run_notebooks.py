"""Usage: run_notebooks.py FOLDER NOTEBOOK...

Runs notebooks under nbclient, and writes them with their outputs into FOLDER.
"""
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

folder, *paths = map(Path, sys.argv[1:])
for path in paths:
    notebook = nbformat.read(path, as_version=4)
    resources = {"metadata": {"path": path.parent}}
    NotebookClient(notebook, timeout=300, record_timing=False, coalesce_streams=True, resources=resources).execute()
    nbformat.write(notebook, folder / path.name)
    print("ran", path)
