"""Decide which deliveries keep their stored values, so that an update loses none."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import pandas as pd

from uavlai.errors import OutputError
from uavlai.readers.tables.dates import date_column
from uavlai.readers.tables.names import listed
from uavlai.readers.tables.truth import keyed
from uavlai.results.result import Result
from uavlai.sensors.contract import Measurement
from uavlai.sensors.location import Location
from uavlai.workflows.season.cache import Cache
from uavlai.workflows.season.earlier import Earlier
from uavlai.workflows.season.flights import Delivery

# Stitching a mosaic again moves its edges a little. A plot whose coverage falls by more has lost data.
_LOST_COVERAGE = 0.05
# These settings mean the same under every version of a method. A sensor's own settings may not.
_LASTING_SETTINGS = ("preset", "buffer", "shift")


@dataclass
class Keeper:
    """With `overwrite`, only values whose files are all gone are kept, and only while they are current."""

    earlier: Earlier
    cache: Cache
    overwrite: bool

    def review(self, deliveries: Sequence[Delivery]) -> bool:
        """Give stored values to the deliveries that need them. Returns whether there were any."""
        stored = [item for item in deliveries if item.title in self.earlier.titles]
        before, refused = sum(bool(item.kept) for item in stored), self._unlisted(deliveries)
        for item in (item for item in stored if not item.kept):
            if not (reason := item.failure or self._incomplete(item) or self._blanked(item)):
                continue
            changed, stale = self._changed(item), self.earlier.stale_plots(item)
            if self.overwrite:
                some_fit = stale.empty or len(stale) < len(self.earlier.rows(item.flight.day))
                if some_fit and not (item.source or changed or self._outdated(item)):
                    self._keep(item, reason)
            elif changed or len(stale):
                what = listed(changed) or f"plots {listed(stale, 3)}"
                refused.append(f"{item.title}: {what} changed since it was measured. {reason}")
            else:
                self._keep(item, reason)
        self._refuse(
            "flights that cannot be measured again as they were. Put them back as they were", refused
        )
        self._keep_dependents(deliveries)
        return sum(bool(item.kept) for item in stored) > before

    def settled(self, deliveries: Sequence[Delivery]) -> dict[str, Location]:
        """By title, the stored locations that were measured against flights that are now only kept."""
        start = min((item.flight.day for item in deliveries if item.kept), default="never")
        later = [
            item for item in deliveries if item.flight.day >= start and item.title in self.earlier.titles
        ]
        settled = {}
        for item in (item for item in later if item.status == "ok"):
            then = self.earlier.basis(item)
            same = then.get("files", item.basis["files"]) == item.basis["files"]
            if (
                same
                and not then["recipe"].get("shift")
                and (location := Location.of(then.get("location", {}))).shift
            ):
                settled[item.title] = location
        return settled

    def check_plots(self, deliveries: Sequence[Delivery]) -> None:
        """Refuse to drop the rows of plots, as when a selection was saved over the plots file."""
        stored = [item for item in deliveries if item.title in self.earlier.titles and not self.overwrite]
        if gone := dict.fromkeys(name for item in stored for name in self.earlier.removed_plots(item)):
            self._refuse("plots that are no longer in their file. Put them back", [f"Plots {listed(gone)}."])

    def check_truth(self, truth: pd.DataFrame | None) -> None:
        """Refuse to drop ground readings, which no file of the season could give again."""
        if truth is None or self.overwrite or "truth" not in self.earlier.layers:
            return
        sides = [self.earlier.result.layers.get("truth", truth), truth]
        # By date, since one round's readings may have been saved over another's.
        dated = all(map(date_column, sides))
        then, now = (
            side.count(axis=1)
            .groupby(keyed(side, "The ground truth")["date"].astype(str).str[:10] if dated else lambda _: "")
            .sum()
            for side in sides
        )
        now = now.reindex(then.index, fill_value=0)
        reasons = [
            f"The truth had {then[day]:,} filled cells{f' on {day}' * dated}, and now has {now[day]:,}."
            for day in then.index[now < then]
        ]
        self._refuse("ground readings that are no longer in their file. Put them back", reasons)

    def check_extras(self, result: Result, failures: Sequence[str]) -> None:
        """Refuse to drop predictions or season traits because a model or a table could not be read today."""
        predicted = [f"{name}_pred" for name in self.earlier.run.get("predictions", {})]
        lost = [name for name in predicted if name not in result.columns]
        lost += [name for name in ("traits",) if name in self.earlier.layers and name not in result.layers]
        if lost:
            self._refuse(f"{listed(lost)}, which could not be made again. Mend that", failures)

    def _refuse(self, what: str, reasons: Sequence[str]) -> None:
        remedy = f"was left as it is, since it holds {what}, or give up their values with --overwrite."
        if reasons and not self.overwrite:
            raise OutputError("\n".join([f"{self.earlier.file}: {remedy}", *reasons]))

    def _unlisted(self, deliveries: Sequence[Delivery]) -> list[str]:
        """A flight may be taken out of the season file as long as it could be measured again."""
        titles = {item.title for item in deliveries}
        return [
            f"{title}: is no longer in the season file, and its files are gone."
            for title in self.earlier.titles
            if title not in titles and not all(path.exists() for path in self.earlier.paths(title))
        ]

    def _incomplete(self, item: Delivery) -> str:
        """A pattern still matches when some of its tiles or flight lines have been taken away."""
        then = self.earlier.paths(item.title)
        gone = [path.name for path in then if not path.exists()]
        return f"{listed(gone)}: no longer there." if gone and set(item.paths) < set(then) else ""

    def _blanked(self, item: Delivery) -> str:
        """Damaged files may still be readable, and then plots come out without data."""
        then = self.earlier.basis(item)
        deprived = self._newly_lacks(item)
        if not item.measurement or (then.get("files") == item.basis["files"] and not deprived):
            return ""
        old, new = self.earlier.measurement(item), item.whole()
        coverage = f"qc_{item.method.prefix}_coverage"
        had, has = _filled(old), _filled(new)
        has = has.reindex(columns=had.columns, fill_value=False)
        lost = had.any(axis=1) & ~has.any(axis=1)
        if coverage in old.table and coverage in new.table:
            now = new.table[coverage].fillna(0).to_numpy(float)
            lost = old.table[coverage].astype(float) - now > _LOST_COVERAGE
        # Another method or other settings may rightly leave a value out.
        if deprived or self._alike(item):
            fewer_bands = any(_width(new, name) < _width(old, name) for name in old.layers)
            lost |= (had & ~has).any(axis=1) | (had.any(axis=1) & fewer_bands)
        if not lost.any():
            return ""
        plots = listed(self.earlier.plots["plot_id"][lost.to_numpy()], 3)
        cause = f"Without {listed(deprived, 3)}" if deprived else "With its files as they are now"
        return f"{cause}, plots {plots} would lose values. --overwrite accepts that."

    def _keep_dependents(self, deliveries: Sequence[Delivery]) -> None:
        """Values that were measured with the help of files now gone are better than those without it."""
        kept = [item for item in deliveries if item.kept]
        unsurveyed = [item.title for item in kept if item.method.survey and not self._survey(item)]
        for item in (item for item in deliveries if item.status == "ok"):
            uses, survey = item.method.uses, item.method.survey
            used = [other.title for other in kept if other.flight is item.flight and other.sensor in uses]
            item.basis["lacks"] = used + (unsurveyed if survey else [])
            if item.title not in self.earlier.titles or not (lacking := self._newly_lacks(item)):
                continue
            then, fresh = self.earlier.basis(item), item.basis.get("survey", "")
            if then.get("files") != item.basis["files"] or not self._alike(item):
                continue
            # If its own survey has gone with the cache, it is first made again, for the other flights.
            if not survey or fresh or self.cache.get(then.get("survey", "")):
                self._keep(item, f"It was measured with the help of {listed(lacking, 3)}.")
                if fresh and not self._survey(item):
                    item.basis["survey"] = fresh

    def _survey(self, item: Delivery) -> bool:
        return self.cache.get(item.basis.get("survey", "")) is not None

    def _newly_lacks(self, item: Delivery) -> list[str]:
        lacked = self.earlier.basis(item).get("lacks", [])
        return [title for title in item.basis.get("lacks", []) if title not in lacked]

    def _outdated(self, item: Delivery) -> bool:
        return self.earlier.basis(item)["method"] != item.method.version

    def _changed(self, item: Delivery) -> list[str]:
        """The settings that the user has changed since."""
        then, now = self.earlier.basis(item)["recipe"], item.basis.get("recipe", {})
        names = _LASTING_SETTINGS if self._outdated(item) else now
        return [name for name in names if name in then and name in now and then[name] != now[name]]

    def _alike(self, item: Delivery) -> bool:
        """Whether the method, the settings and the polygons are still those of its stored values."""
        return not (self._outdated(item) or self._changed(item)) and self.earlier.stale_plots(item).empty

    def _keep(self, item: Delivery, reason: str) -> None:
        then = self.earlier.basis(item).copy()
        # An old survey cannot be used once the plots or the method have changed.
        if then.get("plots") != item.basis["plots"] or self._outdated(item):
            then.pop("survey", None)
        item.measured(partial(self.earlier.measurement, item, list(self.earlier.stale_plots(item))))
        item.paths = self.earlier.paths(item.title)
        item.basis, item.failure, item.kept = then, "", reason
        item.location = Location.of(then.get("location", {}))


def _filled(measurement: Measurement) -> pd.DataFrame:
    """Which of each plot's features have a value."""
    features = [name for name in measurement.table if not name.startswith("qc_")]
    return measurement.table[features].notna().reset_index(drop=True)


def _width(measurement: Measurement, layer: str) -> int:
    """How many columns of this layer have values."""
    return int(measurement.layers.get(layer, pd.DataFrame()).notna().any().sum())
