"""Mapping of a meter's total and tariff registers to the two registers of a reading."""

from stroomlijn.events.schemas import MAX_REGISTER_VALUE

_TOTAL = 0
# A meter samples its registers one after the other, so a total can be a few Wh ahead of its tariffs.
_SAMPLING_TOLERANCE_WH = 10
# After this many changes of the total without any tariff, the meter is taken to have stopped sending them.
_MAX_UPDATES_WITHOUT_TARIFFS = 100

type RegisterPair = tuple[int | None, int | None]


class TariffMapper:
    """Maps one direction of one device, such that a line that is absent from a telegram causes no jump.

    Register 1 is tariff 1, or the total of a meter without tariffs. Register 2 is all other energy.
    """

    def __init__(self) -> None:
        # The last telegram's values, and their result.
        self._last_values: dict[int, int] = {}
        self._last_pair: RegisterPair = None, None
        # The last value of each tariff, from whichever telegram had it.
        self._last_wh_by_tariff: dict[int, int] = {}
        # The part of register 2 that is in none of the known tariffs.
        self._offset_wh = 0
        self._is_total_only = False
        self._updates_without_tariffs = 0
        # The device's energy over all tariffs, as of the last telegram.
        self.total_wh = 0

    def map_registers(self, wh_by_tariff: dict[int, int], resolution_wh: int) -> RegisterPair:
        """Return registers 1 and 2 for `wh_by_tariff`, whose coarsest value has `resolution_wh`."""
        if wh_by_tariff != self._last_values:
            self._last_values = wh_by_tariff
            self._last_pair = self._map_values(wh_by_tariff, resolution_wh) if wh_by_tariff else (None, None)
        return self._last_pair

    def _map_values(self, wh_by_tariff: dict[int, int], resolution_wh: int) -> RegisterPair:
        tariffs = dict(wh_by_tariff)
        total_wh = tariffs.pop(_TOTAL, None)
        if total_wh is not None and (self._is_total_only or not tariffs):
            return self._map_total(total_wh), None
        if self._is_total_only:
            # A sum below the last total lacks a tariff.
            sum_wh = sum(tariffs.values())
            return self._map_total(sum_wh) if sum_wh >= self.total_wh else None, None

        known = self._last_wh_by_tariff
        if not tariffs.keys() <= known.keys() and (self._offset_wh or known.keys() - {1}):
            # Register 2 continues from its last value when a further tariff appears.
            self._offset_wh -= sum(tariffs[tariff] for tariff in tariffs.keys() - known.keys() - {1})
        known |= tariffs
        self._updates_without_tariffs = 0
        if total_wh is not None and 1 in tariffs and len(tariffs) == len(known):
            remainder_wh = total_wh - sum(known.values())
            tolerance_wh = _SAMPLING_TOLERANCE_WH + len(known) * resolution_wh
            if remainder_wh - self._offset_wh > tolerance_wh:
                self._offset_wh = remainder_wh
        self.total_wh = sum(known.values()) + self._offset_wh
        has_register_2 = tariffs.keys() != {1} or self._offset_wh > 0
        return tariffs.get(1), _clamp_register(self._sum_register_2()) if has_register_2 else None

    def _map_total(self, total_wh: int) -> int | None:
        """Return register 1 for a telegram with only `total_wh`, or None while tariffs are expected."""
        self._updates_without_tariffs += total_wh != self.total_wh
        self.total_wh = total_wh
        if self._last_wh_by_tariff and self._updates_without_tariffs <= _MAX_UPDATES_WITHOUT_TARIFFS:
            return None
        self._is_total_only = True
        return _clamp_register(total_wh - self._sum_register_2())

    def _sum_register_2(self) -> int:
        return sum(self._last_wh_by_tariff.values()) - self._last_wh_by_tariff.get(1, 0) + self._offset_wh


def _clamp_register(energy_wh: int) -> int:
    return min(max(energy_wh, 0), MAX_REGISTER_VALUE)
