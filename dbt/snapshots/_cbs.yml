snapshots:
  - name: snap_energy_carriers
    description: One row per version of a row of dim_energy_carrier (SCD type 2).
    relation: ref('dim_energy_carrier')
    config:
      <<: &history
        schema: snapshots
        tags: [cbs]
        strategy: check
        check_cols: all
        hard_deletes: invalidate
      unique_key: carrier_code
    data_tests:
      - one_current_version: {arguments: {key: carrier_code, dimension: ref('dim_energy_carrier')}}

  - name: snap_sectors
    description: >-
      One row per version of a row of dim_sector (SCD type 2). It shows when a sector's column moved.
    relation: ref('dim_sector')
    config:
      <<: *history
      unique_key: sector_code
    data_tests:
      - one_current_version: {arguments: {key: sector_code, dimension: ref('dim_sector')}}

  - name: snap_regions
    description: One row per version of a row of dim_region (SCD type 2). It shows renamings and mergers.
    relation: ref('dim_region')
    config:
      <<: *history
      unique_key: region_code
    data_tests:
      - one_current_version: {arguments: {key: region_code, dimension: ref('dim_region')}}
