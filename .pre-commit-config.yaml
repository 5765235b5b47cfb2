# The hooks run the tools in .venv, which `make setup` installs.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --fix
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format
        language: system
        types: [python]
      - id: sqlfluff
        name: sqlfluff
        entry: .venv/bin/sqlfluff lint
        language: system
        files: ^(dbt|warehouse|dashboards)/.*\.sql$
        exclude: ^dbt/macros/
        require_serial: true
      - id: dbt-parse
        name: dbt parse, and regenerate the data dictionary
        entry: .venv/bin/python -m scripts.data_dictionary
        language: system
        files: ^dbt/
        pass_filenames: false
