"""`python -m theory` derives every pair, and rewrites the data file and the manual's table."""

from theory.export import ROOT, render_files

for path, text in render_files().items():
    path.write_text(text, encoding="utf-8")
    print(f"Wrote {path.relative_to(ROOT)}")
