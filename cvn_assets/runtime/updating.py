"""The `update_study` job: `cvn run`, started from the UI."""

import json
import logging
import os
import signal
import subprocess
import sysconfig
import tempfile
from typing import Any

import dagster as dg

from cvn_assets.defs.jobs import UPDATE_JOB
from cvn_assets.defs.metadata.decision import LATEST_REPORT_URL
from cvn_assets.defs.run_log import write_to
from cvn_assets.pipeline.study import Study
from cvn_assets.runtime.activity import GROUP_VARIABLE
from cvn_assets.store.home import Home

_DESCRIPTION = "Bring the whole study up to date, as `cvn run` does. Only what is due is run."


def run_command(context: dg.OpExecutionContext, home: Home, group: str = "") -> tuple[dict[str, Any], int]:
    """The answer and exit code of `cvn run`, whose runs join `group`. Raises `Failure` if it gives none."""
    command = [f"{sysconfig.get_path('scripts')}/cvn", "run", "--json", "--home", str(home.root)]
    queue = context.instance.get_concurrency_config().run_queue_config
    if queue and queue.max_concurrent_runs > 0:
        command += ["--workers", str(queue.max_concurrent_runs)]
    line, environment = "", {**os.environ, GROUP_VARIABLE: group}
    with (
        tempfile.TemporaryFile() as output,
        subprocess.Popen(
            command, stdout=output, stderr=subprocess.PIPE, text=True, env=environment
        ) as process,
    ):
        try:
            for line in process.stderr or ():
                write_to(context.log, logging.INFO, line.rstrip())
        except dg.DagsterExecutionInterruptedError:
            process.send_signal(signal.SIGINT)
            process.communicate()
            raise
        process.wait()
        output.seek(0)
        if not (answer := json.loads(output.read() or "{}")):
            raise dg.Failure(line.removeprefix("error: ").strip() or "`cvn run` was stopped.")
    write_to(context.log, logging.INFO, f"{answer['decision']}. {answer['summary']}")
    return answer, process.returncode


@dg.op(description=_DESCRIPTION)
def run_what_is_due(context: dg.OpExecutionContext, study: dg.ResourceParam[Study]) -> None:
    answer, exit_code = run_command(context, study.home)
    shown = {
        "decision": answer["decision"],
        "report": dg.MetadataValue.url(LATEST_REPORT_URL),
        **answer["cells"],
    }
    if exit_code:
        raise dg.Failure(f"Cells that were blocked or failed: {len(answer['missing'])}.", shown)
    context.add_output_metadata(shown)


@dg.job(name=UPDATE_JOB, description=_DESCRIPTION, executor_def=dg.in_process_executor)
def update_study() -> None:
    run_what_is_due()
