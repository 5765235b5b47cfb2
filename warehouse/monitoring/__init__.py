"""Health checks, alerts, consumer lag, job runs and dead letters."""
