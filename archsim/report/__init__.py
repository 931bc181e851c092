"""Show results to people: findings in words, tables, figures, pages, CSV files and traces."""
