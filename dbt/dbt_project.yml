name: stroomlijn
version: 0.1.0
profile: stroomlijn

flags:
  send_anonymous_usage_stats: false

seeds:
  +post-hook: "{{ declare_audience() }}"

snapshots:
  +post-hook: "{{ declare_audience() }}"

models:
  +post-hook: "{{ declare_audience() }}"
  stroomlijn:
    staging:
      +schema: staging
      +materialized: view
      meters:
        +tags: [meters]
        +materialized: lasting_view
      cbs:
        +tags: [cbs]
        # Rebuilding a view would drop the public views that read it.
        +materialized: ephemeral
    intermediate:
      +schema: intermediate
      meters:
        +tags: [meters, settlement]
        +materialized: work
      cbs:
        +tags: [cbs]
        +materialized: table
        +post-hook: "{{ analyze_table() }}"
      portfolio:
        +tags: [portfolio]
        +materialized: ephemeral
        int_portfolio__meter_months:
          +materialized: incremental
          +incremental_strategy: append
          +post-hook: ["{{ delete_outdated_months() }}", "{{ analyze_table() }}"]
    marts:
      +schema: marts
      +materialized: table
      meters:
        +tags: [meters]
        +materialized: lasting_view
      cbs:
        +tags: [cbs]
        +contract: {enforced: true}
        +materialized: incremental
        +incremental_strategy: replace
        +on_schema_change: append_new_columns
        # Dashboards and views depend on these tables, and `replace` already rewrites all rows.
        +full_refresh: false
        +post-hook: "{{ analyze_table() }}"
      portfolio:
        +tags: [portfolio]
        +materialized: incremental
        +incremental_strategy: replace
        +full_refresh: false
