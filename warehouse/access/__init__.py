"""Access control: roles, grants, users and the audit log."""
