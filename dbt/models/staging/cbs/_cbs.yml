sources:
  - name: cbs
    description: StatLine tables of Statistics Netherlands (CBS, CC BY 4.0), as ingested by the stream.
    schema: raw
    tables:
      - name: checks
        identifier: cbs_checks
        description: >-
          One row per table, with the last time that its source responded. A table that CBS does not update
          for
          a year is still fresh.
        config:
          loaded_at_field: checked_at
          freshness:
            warn_after: {count: 36, period: hour}
            error_after: {count: 7, period: day}
      - name: releases
        identifier: cbs_whole_releases
        description: One row per release that arrived completely.
      - name: selections
        identifier: cbs_selections
        description: One row per release and other release of its table of which it omits rows or measures.
      - name: measures
        identifier: cbs_measures
        description: One row per release and topic.
      - name: codes
        identifier: cbs_codes
        description: One row per release, dimension and code.
      - name: rows
        identifier: cbs_rows
        description: One row per release and combination of codes, with its cells packed.
      - name: municipalities
        identifier: cbs_municipalities
        description: One row per release of 86059NED and municipality, with its province.

models:
  - name: stg_cbs__releases
    description: One row per complete release. The newest of a table has recency 1.
  - name: stg_cbs__measures
    description: >-
      One row per release and measure, with the stem of its key, which is the key without its number.
  - name: stg_cbs__codes
    description: One row per release, dimension and code.
  - name: stg_cbs__rows
    description: One row per release and combination of codes. `numbers` is indexed by a measure's position.
  - name: stg_cbs__municipalities
    description: One row per release of the area registry and municipality.
