-- A caveat cannot use the filter, so against_cbs.sql marks the bars that it applies to.
select
    'scaled up from part of a year'
    || case when bool_and(is_estimate) then '' else ' where marked' end as caveat
from marts.mart_cbs_comparison
having bool_or(is_estimate)
