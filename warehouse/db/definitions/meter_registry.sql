-- The meter registry as ranges [valid_from, valid_to) of local dates, for both the stream and the batch.
-- A meter's first registration without valid_from covers all history; a later one applies from the date on
-- which it was received. Of two registrations for the same date, the last received takes precedence.
create or replace view raw.meter_register_periods as
with dated_registrations as (
    select
        *,
        case
            when valid_from is not null then valid_from
            when row_number() over (partition by meter_id order by load_id, load_position) = 1
                then '-infinity'::date
            else (received_at at time zone '{{ local_timezone }}')::date
        end as applies_from
    from raw.meter_registrations
),

latest_registrations as (
    select distinct on (meter_id, applies_from) *
    from dated_registrations
    order by meter_id asc, applies_from asc, load_id desc, load_position desc
)

select
    meter_id,
    applies_from as valid_from,
    municipality_code,
    dwelling_type,
    has_solar,
    capacity_kw,
    lead(applies_from, 1, 'infinity'::date) over (partition by meter_id order by applies_from) as valid_to
from latest_registrations;
