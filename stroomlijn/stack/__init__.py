"""The local stack: the services of one instance directory, managed by supervisord."""
