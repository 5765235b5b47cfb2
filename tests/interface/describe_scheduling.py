"""Write the interface of the bundled DAGs and `stroomlijn.scheduling` to the JSON file in `argv[1]`.

It runs as a process of its own, because importing Airflow configures logging and reads AIRFLOW_HOME.
"""

import inspect
import json
import runpy
import sys
from pathlib import Path
from unittest.mock import patch

from airflow.sdk import DAG, Asset

from stroomlijn import scheduling

DAG_DIRECTORY = Path(__file__).parents[2] / "airflow" / "dags"


def describe_dags():
    # The DAG files bind their DAGs to no name, so each is captured by its `with` statement.
    with patch.object(DAG, "__enter__", autospec=True, side_effect=DAG.__enter__) as enter_dag:
        for path in sorted(DAG_DIRECTORY.glob("*.py")):
            runpy.run_path(str(path))
    return {
        dag.dag_id: [
            *(f"task {name}" for name in dag.task_ids),
            *(f"parameter {name}" for name in dag.params),
        ]
        for dag in (call.args[0] for call in enter_dag.call_args_list)
    }


def describe_parameters(function):
    return [
        describe_parameter(index, parameter)
        for index, parameter in enumerate(inspect.signature(function).parameters.values(), 1)
    ]


def describe_parameter(index, parameter):
    if parameter.kind is parameter.VAR_KEYWORD:
        return "other keywords"
    position = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else f"argument {index}"
    return f"{position} {parameter.replace(annotation=parameter.empty)}"


def describe_module():
    names = {}
    for name, value in vars(scheduling).items():
        if isinstance(value, Asset):
            names[name] = [f"asset {value.name}"]
        elif not name.startswith("_") and getattr(value, "__module__", None) == scheduling.__name__:
            names[name] = describe_parameters(value)
    return names


if __name__ == "__main__":
    sections = {"dags": describe_dags(), "stroomlijn.scheduling": describe_module()}
    Path(sys.argv[1]).write_text(json.dumps(sections))
