from mgm_bayes.cli import program

raise SystemExit(program())
