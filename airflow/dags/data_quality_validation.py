"""Check what a batch has published, and profile each mart.

The task's XCom holds the counts. The results are in `ops.check_results` and `ops.profiles`, and
`stroomlijn quality --last` prints them.
"""

from datetime import timedelta

from stroomlijn.scheduling import CBS_MARTS, METER_MARTS, Command, stroomlijn_dag

# Either asset triggers a run, so meter data is checked during a CBS outage.
# The deadline allows for waiting on maintenance.
with stroomlijn_dag("data_quality_validation", __doc__, METER_MARTS | CBS_MARTS, timedelta(hours=6)):
    Command(task_id="check_and_profile", arguments=["quality", "--json"], retries=1)
