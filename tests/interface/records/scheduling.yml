# The bundled DAGs, and the public names of `stroomlijn.scheduling`.
# Released in 0.1.0: add entries, and never remove or change one.
dags:
  cbs_energy_pipeline: [task replay_changed, task wait_until_landed, task build, task report]
  data_quality_validation: [task check_and_profile]
  maintenance: [task partitions, task archive, task retention]
  nightly_settlement: [task check_freshness, task settle, parameter from_date, parameter to_date]
stroomlijn.scheduling:
  METER_MARTS: [asset meter_marts]
  CBS_MARTS: [asset cbs_marts]
  daily_at: [argument 1 hour, argument 2 minute=0]
  stroomlijn_dag: [argument 1 dag_id, argument 2 doc, argument 3 schedule, argument 4 deadline,
    other keywords]
  Command: [keyword arguments, keyword options=None, other keywords]
  alert_deadline: [argument 1 context]
