"""Publishing of CBS StatLine tables to `cbs.observations`, from the OData service or a directory."""
