models:
  - name: int_cbs__measures
    description: >-
      One row per complete release and measure, with a name that is stable under renumbering. A key is bound
      by its
      stem, and a repeated stem by its order.
  - name: int_cbs__bindings
    description: One row per complete release, with the position and key of each measure that the seed names.
  - name: int_cbs__shape_faults
    description: >-
      One row per release and check of a column or dimension that a mart needs; `fault` is null if it passes.
  - name: int_cbs__identity_faults
    description: One row per release of the energy balance and identity that it violates, with the worst case.
  - name: int_cbs__series_gaps
    description: >-
      One row per release and row or cell that a time series of a mart lacks. `measure_key` is null for a row.
  - name: int_cbs__total_gaps
    description: One row per release and blank or absent part of a total that the other parts do not reach.
  - name: int_cbs__region_gaps
    description: One row per release and neighbourhood or municipality of its code list that a mart lacks.
  - name: int_cbs__completeness_faults
    description: One row per release for its missing rows and one for its missing cells, with the latest five.
  - name: int_cbs__selections
    description: One row per release, other release of which it is a selection, and test that shows so.
  - name: int_cbs__releases
    description: >-
      One row per complete release, audited. Every CBS mart reads the releases marked `is_current` here, so a
      release that fails its audit reaches none of them.
    data_tests:
      - newest_release_is_valid:
          name: cbs_releases_are_complete
          arguments: {kinds: [shape, completeness, selection]}
      - newest_release_is_valid:
          name: cbs_balance_identities_hold
          arguments: {kinds: [identity]}
    columns:
      - name: table_id
        description: StatLine's id of the table.
        data_tests:
          - not_null
          - unique:
              config: {where: is_current}
  - name: int_cbs__top_level_balance
    description: >-
      One row per year, item of the balance and top-level carrier, such that they add up to CBS's total.
