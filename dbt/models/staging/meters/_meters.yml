models:
  - name: stg_meters__readings
    description: "A row per reading as it arrived, from raw and from the archive."
  - name: stg_meters__usage
    description: "A row per reported or edited interval, from raw and from the archive."
