title: Operations
description: Whether the stream keeps up, the nights ran, and the data is sound. Times are Dutch.
refresh_seconds: 10
sections:
  - title: The stream
    empty: Nothing has landed in this period. `stroomlijn status` shows whether the stream runs.
    cards:
      - {name: last_commit, title: Last commit, type: number, unit: s ago, width: 5}
      - name: lag_now
        title: Lag
        type: number
        query: stream_now
        value: lag_messages
        unit: messages
        width: 5
        description: The highest of this minute and the one before.
      - {name: rate_now, title: Last whole minute, type: number, query: stream_now, value: events_per_second, unit: events/s, width: 5}
      - name: dead_letters
        title: Dead letters
        type: number
        width: 5
        description: Messages that were set aside and not retried. `stroomlijn dead-letters` shows them.
      - {name: losses, title: Gaps in Kafka, type: number, width: 4, description: Times that Kafka no longer had what the stream came to read.}
      - {name: throughput, title: Throughput, type: line, query: stream_minutes, x: minute_at, x_title: Time, value: events_per_second, unit: Events per second, width: 8}
      - {name: lag, title: Highest lag, type: line, query: stream_minutes, x: minute_at, x_title: Time, value: lag_messages, unit: Messages, width: 8}
      - {name: latency, title: Slowest way from Kafka to the warehouse, type: line, query: stream_minutes, x: minute_at, x_title: Time, value: latency_seconds, unit: Seconds, width: 8}
      - name: dead_letter_days
        title: Dead letters in the last two weeks
        type: bar
        x: local_date
        x_title: Day
        series: topic
        value: messages
        unit: Messages
        width: 24
        empty: No message was set aside.
  - title: The nights
    cards:
      - {name: runs, title: The latest runs, type: table, empty: "No batch has run. It runs every night, or now with `stroomlijn batch`."}
      - {name: checks, title: "Quality checks, worst first", type: table, empty: "No check has run. They run every night, or now with `stroomlijn quality`."}
  - title: Meters that need attention
    access: meters
    empty: The last batch found nothing wrong with the meters that your login sees.
    cards:
      - {name: issues, title: By issue, type: bar, horizontal: true, x: issue, value: meters, unit: Meters, width: 8}
      - {name: attention, title: The hundred most urgent, type: table, width: 16}
