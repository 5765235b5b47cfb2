"""The audit log of changes to access and data."""

import os
import pwd
import socket

from warehouse.db.connection import Cursor


def record_audit_event(cursor: Cursor, action: str, subject: str, detail: str | None = None) -> None:
    """Log `action` on `subject` in the transaction of `cursor`, so that it commits with the change."""
    cursor.execute(
        "insert into access.log (actor, action, subject, detail) values (%s, %s, %s, %s)",
        [f"{_get_os_user_name()}@{socket.gethostname()}", action, subject, detail],
    )


def _get_os_user_name() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        # Containers often run under a uid that has no passwd entry.
        return str(os.getuid())
