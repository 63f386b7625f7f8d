"""Which of a host's GPUs a Slurm task was given. JAX alone takes one, by the task's number."""

import re
from collections.abc import Mapping

_VISIBLE = ("CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")
_OTHERS_DECIDE = ("JAX_LOCAL_DEVICE_IDS", "OMPI_COMM_WORLD_SIZE")  # mpirun starts its own tasks


def own_gpus(variables: Mapping[str, str], processes: int | None) -> list[int] | None:
    """Their places among the visible GPUs. None leaves the choice to JAX.

    `processes` is the config's number, which is not Slurm's where a task starts several itself.
    """
    tasks = _number(variables, "SLURM_NTASKS")
    if not tasks or processes not in (None, tasks) or any(map(variables.get, _OTHERS_DECIDE)):
        return None
    listed = next(filter(None, map(variables.get, _VISIBLE)), None)
    on_host = _number(variables, "SLURM_GPUS_ON_NODE")
    if not (visible := len(listed.split(",")) if listed else on_host):
        return None
    each = _number(variables, "SLURM_GPUS_PER_TASK")
    if visible in (1, each) or visible < on_host or _is_alone(variables, tasks):
        return list(range(visible))
    first = each * _number(variables, "SLURM_LOCALID")
    return list(range(first, first + each)) if each and first + each <= visible else None


def _is_alone(variables: Mapping[str, str], tasks: int) -> bool:
    """Whether no other task is on this host. Slurm writes the hosts' counts as in "2(x3),1"."""
    runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", variables.get("SLURM_STEP_TASKS_PER_NODE", ""))
    counts = [int(count) for count, hosts in runs for _ in range(int(hosts or 1))]
    host = _number(variables, "SLURM_NODEID")
    one_each = tasks in (1, _number(variables, "SLURM_STEP_NUM_NODES"))
    return one_each or counts[host : host + 1] == [1]


def _number(variables: Mapping[str, str], name: str) -> int:
    """0 if it is not set. A number of GPUs may follow their type, as in "a100:2"."""
    text = variables.get(name, "").rpartition(":")[2]
    return int(text) if text.isdecimal() else 0
