{{ calm_days('gas') }}
