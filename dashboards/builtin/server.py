"""The command line that serves the built-in pages."""

import sys
from pathlib import Path

from dashboards.colours import ACCENT_COLOUR

_OPTIONS = {
    "server.headless": "true",
    "server.fileWatcherType": "none",
    "global.developmentMode": "false",
    "browser.gatherUsageStats": "false",
    # The welcome message asks a service on the internet for this machine's address.
    "logger.hideWelcomeMessage": "true",
    "logger.enableRich": "false",
    "client.toolbarMode": "minimal",
    "client.showErrorDetails": "none",
    "client.showErrorLinks": "false",
    # Streamlit's own CSV export lets text become a formula; each card has a safe one.
    "client.disableDataExport": "true",
    "runner.magicEnabled": "false",
    # A full collection after each refresh costs more than the refresh.
    "runner.postScriptGC": "false",
    "theme.base": "light",
    "theme.primaryColor": ACCENT_COLOUR,
    "theme.backgroundColor": "#f5f7f9",
    "theme.secondaryBackgroundColor": "#ffffff",
    "theme.textColor": "#12344d",
    "theme.borderColor": "#dfe5ea",
    "theme.showWidgetBorder": "true",
    "theme.baseFontSize": "15",
}


def build_server_command(host: str, port: int) -> list[str]:
    options = [f"--{name}={value}" for name, value in _OPTIONS.items()]
    if host == "127.0.0.1":
        # Prevent DNS rebinding: another site could otherwise resolve its host name to loopback.
        options += [f"--server.allowedHosts={name}" for name in ("127.0.0.1", "localhost")]
    script = str(Path(__file__).with_name("app.py"))
    address = [f"--server.address={host}", f"--server.port={port}"]
    return [sys.executable, "-P", "-m", "streamlit", "run", script, *address, *options]
