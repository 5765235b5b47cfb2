{{ calm_days('electricity') }}
