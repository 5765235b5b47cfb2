select count(*) as value
from raw.stream_losses
