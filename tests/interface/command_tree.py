"""The commands of `stroomlijn` and their parameters, without Python names or help text."""

import json

import click

from stroomlijn.cli import main


def describe_commands(command=main, path="stroomlijn"):
    """Return {command path: {parameter: attributes}} for `command` and all of its subcommands."""
    # Subcommands inherit the help option, so it is listed for `main` alone.
    context = click.Context(main, **main.context_settings)
    parameters = command.get_params(context) if command is main else command.params
    arguments = [parameter for parameter in parameters if isinstance(parameter, click.Argument)]
    options = [parameter for parameter in parameters if isinstance(parameter, click.Option)]
    section = {f"argument {index}": list_attributes(argument) for index, argument in enumerate(arguments, 1)}
    section |= {
        max(option.opts, key=lambda flag: flag.startswith("--")): list_attributes(option)
        for option in options
    }
    sections = {path: section}
    if isinstance(command, click.Group):
        section["subcommand"] = ["optional" if command.invoke_without_command else "required"]
        for name, subcommand in sorted(command.commands.items()):
            sections |= describe_commands(subcommand, f"{path} {name}")
    return sections


def list_attributes(parameter):
    info = parameter.to_info_dict()
    attributes = ["flag" if info.get("is_flag") else "required" if info["required"] else "optional"]
    if info["multiple"] or info["nargs"] != 1:
        attributes.append("multiple")
    if isinstance(parameter, click.Option):
        if len(flags := info["opts"] + info["secondary_opts"]) > 1:
            attributes += [f"spelled {flag}" for flag in flags]
        if not info["is_flag"] and isinstance(info["flag_value"], str):
            attributes.append(f"without a value {info['flag_value']}")
    if info["default"] is not None and info["default"] is not False:
        attributes.append(f"default {json.dumps(info['default'])}")
    return attributes + [f"choice {choice}" for choice in info["type"].get("choices", ())]


def list_json_options(parameters):
    """Return the options that select JSON output, from one section of `describe_commands`."""
    flags = ["--json"] if "--json" in parameters else []
    return flags + [f"{name}=json" for name, attributes in parameters.items() if "choice json" in attributes]
