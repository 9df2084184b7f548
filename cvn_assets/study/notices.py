"""Alert messages, and their delivery through Apprise. A target's URL is a secret and is never shown."""

import logging
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

from cvn_assets.errors import SettingsError
from cvn_assets.events import log_event
from cvn_assets.storage.fingerprints import fingerprint
from cvn_assets.study.sources import Source

if TYPE_CHECKING:
    import apprise

_MOST_NOTICES_IN_FULL = 25


@dataclass(frozen=True)
class Notice:
    where: str
    check: str
    is_error: bool
    finding: str
    next_step: str
    link: str

    def __str__(self) -> str:
        lines = [f"{'FAILED' if self.is_error else 'Warning'}: {self.where}, {self.check}", self.finding]
        if self.next_step not in self.finding:
            lines.append(f"Next step: {self.next_step}")
        return "\n".join([*lines, self.link])


class LogTarget:
    name = "log"

    def send(self, notices: Sequence[Notice], source: Source) -> bool:
        for notice in notices:
            log_event("alert", level=logging.WARNING, **asdict(notice))
        return True


@dataclass(frozen=True)
class AppriseTarget:
    position: int
    name: str
    service: "apprise.Apprise"

    def send(self, notices: Sequence[Notice], source: Source) -> bool:
        ordered = sorted(notices, key=lambda notice: not notice.is_error)
        errors = sum(notice.is_error for notice in notices)
        parts = [f"Study on {source.description}", *map(str, ordered[:_MOST_NOTICES_IN_FULL])]
        if rest := ordered[_MOST_NOTICES_IN_FULL:]:
            parts.append(
                f"And {len(rest)} more, in: {'; '.join(dict.fromkeys(notice.where for notice in rest))}"
            )
        is_sent = self.service.notify(
            title=f"cvn: {errors} failed"
            + (f", {len(notices) - errors} warned" if errors < len(notices) else ""),
            body="\n\n".join(parts),
            notify_type="failure" if errors else "warning",
            # Apprise then escapes the text for targets that take HTML or Markdown.
            body_format="text",
        )
        level = logging.INFO if is_sent else logging.WARNING
        log_event("alert_sent" if is_sent else "alert_will_be_retried", level=level, target=self.position)
        return bool(is_sent)


def alert_targets() -> Sequence[LogTarget | AppriseTarget]:
    """The targets in `CVN_ALERT_URLS`, separated by spaces, or else the log."""
    urls = dict.fromkeys(os.environ.get("CVN_ALERT_URLS", "").split())
    return [_target(position, url) for position, url in enumerate(urls, 1)] or [LogTarget()]


def _target(position: int, url: str) -> AppriseTarget:
    import apprise

    # Its own log lines can quote a URL.
    logging.getLogger("apprise").disabled = True
    service = apprise.Apprise()
    if not service.add(url):
        raise SettingsError(
            f"target {position} in CVN_ALERT_URLS is not an Apprise URL, such as json://host/path or slack://token"
        )
    return AppriseTarget(position, fingerprint(url)[:6], service)
