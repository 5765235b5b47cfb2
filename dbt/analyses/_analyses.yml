analyses:
  - name: solar_ranking
    description: A ranking within groups, over a change from year to year.
  - name: region_paths
    description: A recursive traversal of the region hierarchy.
  - name: consumption_rollup
    description: Subtotals and totals in one query.
