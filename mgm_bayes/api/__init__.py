"""What users call and get back: a thin layer over fitting, results and output."""
