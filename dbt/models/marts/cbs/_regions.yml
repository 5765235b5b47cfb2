models:
  - name: mart_dwelling_energy
    description: >-
      Average use per dwelling (81528ENG), one row per year, region and dwelling type that has a value. These
      are averages: do not add them up.
    constraints:
      - {type: primary_key, columns: [region_code, year, dwelling_type]}
    data_tests:
      - not_empty_when_loaded: {arguments: {table_id: 81528ENG}}
    columns:
      - name: year
        data_type: integer
        description: The calendar year.
      - name: region_code
        data_type: text
        description: CBS's code of the region, as in dim_region.
      - name: region_name
        data_type: text
        description: The region's name.
      - name: region_level
        data_type: text
        description: country, province or municipality. Filter on it before adding up.
      - name: province_code
        data_type: text
        description: The region's province, or its own code. Null for the country and former municipalities.
      - name: dwelling_type
        data_type: text
        description: >-
          `all`; by build apartment, terraced, corner, semi_detached or detached; by tenure owner_occupied or
          rented. CBS's code for any other.
      - name: gas_m3
        data_type: numeric
        description: Natural gas used by the average dwelling in the year, in m³.
      - name: electricity_kwh
        data_type: numeric
        description: Electricity supplied to the average dwelling in the year, in kWh.
      - name: net_electricity_kwh
        data_type: numeric
        description: The same after subtracting what was fed in, in kWh.
      - name: district_heating_pct
        data_type: numeric
        description: Dwellings on district heating, in percent.

  - name: mart_solar_capacity
    description: >-
      Solar power (85005NED), one row per year and region. The newest year can be its first half only.
    constraints:
      - {type: primary_key, columns: [region_code, year]}
    data_tests:
      - not_empty_when_loaded: {arguments: {table_id: 85005NED}}
    columns:
      - name: year
        data_type: integer
        description: The calendar year.
      - name: region_code
        data_type: text
        description: CBS's code of the region, as in dim_region.
      - name: region_name
        data_type: text
        description: The region's name.
      - name: region_level
        data_type: text
        description: country, province or municipality. Filter on it before adding up.
      - name: province_code
        data_type: text
        description: The region's province, or its own code. Null for the country and former municipalities.
      - name: installations
        data_type: numeric
        description: The number of installations as the period ends.
      - name: capacity_kwp
        data_type: numeric
        description: The capacity of their panels, in kWp.
      - name: dwelling_installations
        data_type: numeric
        description: The number of those installations that are on dwellings.
      - name: dwelling_capacity_kwp
        data_type: numeric
        description: The capacity on dwellings, in kWp.
      - name: production_gwh
        data_type: numeric
        description: Production in the period, in GWh. CBS gives none per municipality.

  - name: mart_neighbourhood_energy
    description: >-
      Use per dwelling in 2017 (83765NED), one row per neighbourhood. A neighbourhood without a value has no
      rank.
    constraints:
      - {type: primary_key, columns: [neighbourhood_code]}
    data_tests:
      - not_empty_when_loaded: {arguments: {table_id: 83765NED}}
    columns:
      - name: neighbourhood_code
        data_type: text
        description: The neighbourhood, as in dim_region.
      - name: neighbourhood_name
        data_type: text
        description: Its name.
      - name: district_code
        data_type: text
        description: Its district.
      - name: municipality_code
        data_type: text
        description: Its municipality at the time.
      - name: municipality_name
        data_type: text
        description: That municipality's name.
      - name: inhabitants
        data_type: numeric
        description: The number of inhabitants.
      - name: dwellings
        data_type: numeric
        description: The number of dwellings.
      - name: electricity_kwh
        data_type: numeric
        description: Electricity supplied to the average dwelling in the year, in kWh.
      - name: gas_m3
        data_type: numeric
        description: Natural gas used by the average dwelling in the year, in m³.
      - name: district_heating_pct
        data_type: numeric
        description: Dwellings on district heating, in percent.
      - name: electricity_rank
        data_type: bigint
        description: Its rank by electricity per dwelling in its municipality; 1 uses the most.
      - name: gas_rank
        data_type: bigint
        description: Its rank by gas per dwelling in its municipality; 1 uses the most.
      - name: national_electricity_rank
        data_type: bigint
        description: Its rank by electricity per dwelling in the country; 1 uses the most.
      - name: national_gas_rank
        data_type: bigint
        description: Its rank by gas per dwelling in the country; 1 uses the most.
