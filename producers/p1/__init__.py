"""Telegrams from a smart meter's P1 port: DSMR 2.2 to 5, and its variants in other countries."""
