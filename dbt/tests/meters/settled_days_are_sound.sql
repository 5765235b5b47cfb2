-- Each meter-day is unique and has all its quarter-hours; no value is negative, and each has a quality.
{{ unsound_days() }}
