seeds:
  - name: cbs_columns
    description: >-
      One row per CBS column that has a name here: the `occurrence`-th with this stem. A release that lacks
      one marked `is_needed` is held back.
    config: &cbs_seed
      schema: seeds
      tags: [cbs, fixed]
  - name: energy_carriers
    description: >-
      One row per carrier of 83140ENG, with its parent and class. The tree is inferred from CBS's sums.
    config: *cbs_seed
  - name: energy_sectors
    description: One row per sector or subsector of final energy use. Its code is its name in cbs_columns.
    config: *cbs_seed
