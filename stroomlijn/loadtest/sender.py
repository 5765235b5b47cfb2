"""Send messages to Kafka on schedule, regardless of consumer lag."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from threading import Event

from stroomlijn.core.config import Settings
from stroomlijn.events.publisher import Publisher
from stroomlijn.events.schemas import READINGS_TOPIC
from stroomlijn.loadtest.message_generator import ExpectedTotals, MessageBlock, MessageGenerator

# Sending holds the GIL, and the other threads must run every few milliseconds.
_MAX_MESSAGES_PER_SEND = 2000
_MIN_SLEEP_SECONDS = 0.002


class MessageSender:
    def __init__(
        self, settings: Settings, generator: MessageGenerator, expected_totals: ExpectedTotals
    ) -> None:
        self._settings, self._generator, self._expected_totals = settings, generator, expected_totals
        self.sent_message_count = 0
        # The maximum delay between a message's scheduled time and its submission to the Kafka client.
        self.max_delay_seconds = 0.0
        # Set this to stop early. The expected totals then cover exactly the messages that were sent.
        self.stop_event = Event()

    def send_messages(self) -> None:
        """Send all messages, and return when Kafka has acknowledged them.

        Messages whose scheduled time has passed are sent without delay.
        """
        with Publisher(self._settings) as publisher:
            for block in _prefetch_blocks(
                self._generator.generate_blocks(self._expected_totals.last_read_at_us.copy())
            ):
                sent_count = self._send_block(publisher, block)
                self._expected_totals.add_block(block, sent_count * self._generator.readings_per_message)
                if self.stop_event.is_set():
                    break

    def _send_block(self, publisher: Publisher, block: MessageBlock) -> int:
        """Send the messages of `block` on schedule until `stop_event` is set. Return the number sent."""
        sent_count = 0
        while sent_count < len(block.scheduled_seconds) and not self.stop_event.is_set():
            elapsed_seconds = time.time() - self._generator.start_epoch_seconds
            if (wait_seconds := block.scheduled_seconds[sent_count] - elapsed_seconds) > 0:
                self.stop_event.wait(max(wait_seconds, _MIN_SLEEP_SECONDS))
                continue
            self.max_delay_seconds = max(self.max_delay_seconds, float(-wait_seconds))
            send_slice = slice(
                sent_count,
                min(
                    sent_count + _MAX_MESSAGES_PER_SEND,
                    int(block.scheduled_seconds.searchsorted(elapsed_seconds, "right")),
                ),
            )
            publisher.send_messages(
                READINGS_TOPIC,
                block.payloads[send_slice],
                block.keys[send_slice],
                block.partitions[send_slice],
            )
            self.sent_message_count += send_slice.stop - sent_count
            sent_count = send_slice.stop
        return sent_count


def _prefetch_blocks(blocks: Iterator[MessageBlock]) -> Iterator[MessageBlock]:
    """Yield `blocks`, generating the next block in a thread while the caller sends the current one."""
    with ThreadPoolExecutor(1) as executor:
        next_block = executor.submit(next, blocks, None)
        while block := next_block.result():
            next_block = executor.submit(next, blocks, None)
            yield block
