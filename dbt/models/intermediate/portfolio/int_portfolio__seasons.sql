-- The percentage of a year's consumption in each month: approximate values for a Dutch household in an
-- average year. Solar panels make import more seasonal, and gas follows the heating season.
select
    shares.month,
    shares.import_pct,
    shares.solar_import_pct,
    shares.gas_pct
from (
    values
        (1, 10.1, 12.6, 17),
        (2, 8.8, 10.0, 15),
        (3, 8.8, 8.6, 13),
        (4, 7.7, 6.4, 8),
        (5, 7.5, 5.6, 4),
        (6, 7.0, 5.0, 2),
        (7, 7.1, 5.2, 2),
        (8, 7.2, 5.8, 2),
        (9, 7.5, 7.0, 3),
        (10, 8.5, 9.2, 7),
        (11, 9.4, 11.4, 12),
        (12, 10.4, 13.2, 15)
) as shares (month, import_pct, solar_import_pct, gas_pct)
