# One round of settlement, in the order in which it runs. Publishing empties these tables.
models:
  - {name: int_meters__loads, description: The stream's transactions that this batch takes on.}
  - {name: int_meters__arrivals, description: "What those loads hold, per meter, fuel and UTC day."}
  - {name: int_meters__queue, description: "Queues the spans that new readings, usage and registrations touch."}
  - name: int_meters__windows
    description: A row per queued span of a meter and fuel, with the margins to read and to write around it.
  - {name: int_meters__calm_electricity, description: "The quarters of windows with no fault, per Dutch day."}
  - {name: int_meters__calm_gas, description: The same for gas.}
  - {name: int_meters__troubled, description: "The other windows, which go through all of the rules."}
  - name: int_meters__readings
    description: A row per register value of those windows, with its device, and one value chosen per instant.
  - {name: int_meters__first_suspects, description: "A row per fall, with the run of readings that it rejects."}
  - {name: int_meters__survivors, description: What the first pass left of the registers that fell.}
  - {name: int_meters__second_suspects, description: The second pass over those.}
  - {name: int_meters__verdicts, description: "Each register value, with the reason if it is rejected."}
  - {name: int_meters__ties, description: The stretches whose readings were judged together.}
  - {name: int_meters__steps, description: "A row per step between accepted readings, with why it does not count."}
  - {name: int_meters__usage, description: The reported and edited spans in the troubled windows.}
  - {name: int_meters__usage_quarters, description: "Those spans per quarter-hour, without the ones overruled."}
  - name: int_meters__outcomes
    description: Per window, whether it is settled, needs wider margins, or waits for the archive.
  - {name: int_meters__judged_days, description: "The quarters of the troubled windows, per Dutch day."}
  - {name: int_meters__days, description: "Each changed meter-day whole: new quarters amid the published ones."}
  - {name: int_meters__day_totals, description: "The sums of those days, and the counts that the audit reads."}
  - {name: int_meters__area_shares, description: The quarters that enter and leave the municipalities' totals.}
  - name: int_meters__published
    description: Puts the audited days in place in one transaction, and moves the cut once nothing is queued.
