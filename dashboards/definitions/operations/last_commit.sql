select round(extract(epoch from clock_timestamp() - max(committed_at))) as value
from raw.stream_offsets
