"""The deployment files, as far as they can be checked without a cloud or a scheduler."""

import copy
import json
import os
import re
import shlex
import subprocess
import tomllib

import pytest
import ray
import yaml
from ray.autoscaler._private.util import prepare_config, validate_config
from ray.autoscaler.v2.instance_manager.config import AutoscalingConfig
from ray.scripts.scripts import start

from support.processes import ROOT, wait_until

DEPLOY = ROOT / "deploy"


def parse_ray_start_options(arguments):
    """The options of a `ray start`, as Ray's own parser reads them."""
    return start.make_context("start", list(arguments)).params


@pytest.fixture(scope="module")
def aws():
    return yaml.safe_load((ROOT / "cluster.yaml").read_text())


def test_cluster_yaml_fits_rays_schema(aws):
    validate_config(prepare_config(aws))
    assert all((ROOT / source).exists() for source in aws["file_mounts"].values())


def get_setup_commands(aws, node_type):
    """Return the commands that Ray's autoscaler runs on a new node."""
    config = AutoscalingConfig(copy.deepcopy(aws), skip_content_hash=True)
    if node_type == aws["head_node_type"]:
        return config.get_head_setup_commands()
    return config.get_worker_setup_commands(node_type)


@pytest.mark.parametrize(
    ("node_type", "tensorflow_package"),
    [("cpu", None), ("head", "tensorflow"), ("gpu", "tensorflow[and-cuda]")],
)
def test_every_node_type_installs_loopcast_and_its_tensorflow(aws, tmp_path, node_type, tensorflow_package):
    commands = get_setup_commands(aws, node_type)
    common_count = len(aws["setup_commands"])
    assert commands[:common_count] == aws["setup_commands"]
    assert "pip install -c ~/loopcast/constraints.txt ~/loopcast" in " ".join(aws["setup_commands"])
    pip = tmp_path / "venv/bin/pip"
    pip.parent.mkdir(parents=True)
    pip.write_text('#!/bin/sh\necho "$@"\n')
    pip.chmod(0o755)
    (tmp_path / "loopcast").symlink_to(ROOT)
    script = "\n".join(commands[common_count:])
    output = subprocess.check_output(
        ["bash", "-ec", script], env=os.environ | {"HOME": str(tmp_path)}, text=True
    )
    pinned_version = re.search(r"(?m)^tensorflow-cpu==(\S+)", (ROOT / "constraints.txt").read_text())[1]
    assert output.split()[-1:] == ([f"{tensorflow_package}=={pinned_version}"] if tensorflow_package else [])


def test_every_node_gets_one_python_patch_release_and_one_image(aws):
    minor_version = re.escape((ROOT / ".python-version").read_text().strip())
    (aws_version,) = set(re.findall(rf"--python ({minor_version}\.\d+) ", yaml.safe_dump(aws, width=1000)))
    assert f"FROM python:{aws_version}-slim" in (DEPLOY / "Dockerfile").read_text()
    release = re.search(r"(?m)^## (\S+)", (ROOT / "CHANGELOG.md").read_text())[1]
    images = re.findall(r"image: (\S+)", (DEPLOY / "kuberay.yaml").read_text())
    assert images == [f"REGISTRY/loopcast:{release}"]


def test_each_aws_machine_fits_ec2s_api(aws):
    from botocore.session import Session
    from botocore.validate import validate_parameters

    request = Session().get_service_model("ec2").operation_model("RunInstances").input_shape
    for group in aws["available_node_types"].values():
        validate_parameters(group["node_config"] | {"MinCount": 1, "MaxCount": 1}, request)


def test_the_aws_cluster_is_closed_keyless_and_free_when_idle(aws):
    for name, group in aws["available_node_types"].items():
        machine = group["node_config"]
        is_head = name == aws["head_node_type"]
        assert machine["SecurityGroupIds"] and machine["IamInstanceProfile"]
        assert machine.get("InstanceMarketOptions") == (None if is_head else {"MarketType": "spot"})
        assert not group.get("min_workers")
    head = parse_ray_start_options(shlex.split(aws["head_start_ray_commands"][-1].partition("ray start")[2]))
    assert (head["num_cpus"], head["dashboard_host"], aws["auth_mode"]) == (0, "127.0.0.1", "token")
    assert parse_ray_start_options(
        shlex.split(aws["worker_start_ray_commands"][-1].partition("ray start")[2])
    )["address"]
    assert not re.search(r"0\.0\.0\.0|ACCESS_KEY", (ROOT / "cluster.yaml").read_text())


def test_kuberay_scales_from_zero_behind_a_token():
    account, cluster = yaml.safe_load_all((DEPLOY / "kuberay.yaml").read_text())
    spec = cluster["spec"]
    head = cluster["spec"]["headGroupSpec"]
    assert (spec["rayVersion"], spec["authOptions"]) == (ray.__version__, {"mode": "token"})
    assert spec["enableInTreeAutoscaling"] and head["serviceType"] == "ClusterIP"
    assert parse_ray_start_options(f"--{k}={v}" for k, v in head["rayStartParams"].items())["num_cpus"] == 0
    assert all(group["replicas"] == group["minReplicas"] == 0 for group in spec["workerGroupSpecs"])
    for group in (head, *spec["workerGroupSpecs"]):
        pod = group["template"]["spec"]
        assert pod["serviceAccountName"] == account["metadata"]["name"]
        assert all(each["resources"]["requests"] == each["resources"]["limits"] for each in pod["containers"])


def test_the_image_and_the_aws_nodes_get_all_that_the_package_is_built_from(aws):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    needed = {
        "pyproject.toml",
        "constraints.txt",
        "platform",
        project["readme"],
        *project.get("license-files", ()),
    }
    lines = (DEPLOY / "Dockerfile").read_text().splitlines()
    assert {name for line in lines if line.startswith("COPY") for name in line.split()[1:-1]} == needed
    assert set(aws["file_mounts"].values()) == needed


def test_bucket_policy_allows_no_wildcard_action_or_principal():
    statements = json.loads((ROOT / "storage" / "bucket-policy.json").read_text())["Statement"]
    allowing = [statement for statement in statements if statement["Effect"] == "Allow"]
    assert allowing
    for statement in allowing:
        assert "*" not in json.dumps([statement["Action"], statement["Principal"]])
        assert all(re.fullmatch(r"arn:aws:s3:::BUCKET(/store/.+)?", arn) for arn in statement["Resource"])


@pytest.fixture
def sbatch(tmp_path):
    """A function that runs a Slurm script against stubs, and returns a reader of each stub's arguments."""
    record = 'printf "%s\\n" "$$" "${RAY_ADDRESS-}" "${RAY_AUTH_MODE-}:${RAY_AUTH_TOKEN-}" "$@"'
    record += " > $0.part && mv $0.part $0.called"
    head_up = 'mkdir -p "$RAY_TMPDIR/ray" && touch "$RAY_TMPDIR/ray/ray_current_cluster"'
    bodies = {"loopcast": record, "srun": record, "ray": f"{record} && {head_up}", "python": "echo token"}
    for name, body in bodies.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    slurm = {"JOB_ID": "123456", "JOB_NUM_NODES": "3", "CPUS_PER_TASK": "8"}
    env = {f"SLURM_{name}": value for name, value in slurm.items()}
    env |= {
        "RAY_AUTH_MODE": "disabled",
        "SLURMD_NODENAME": "first",
        "PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}",
    }

    def read_call(name):
        file = tmp_path / f"{name}.called"
        wait_until(file.exists, f"a call of {name}")
        return file.read_text().splitlines()

    def run_script(script):
        text = (DEPLOY / script).read_text()
        assert "#SBATCH --signal=B:TERM@" in text
        command = ["bash", "-c", text.replace("=/tmp/", f"={tmp_path}/"), script, "a job.yaml"]
        with subprocess.Popen(command, env=env) as shell:
            assert shell.wait() == 0
        pid, _, _, *arguments = read_call("loopcast")
        assert (int(pid), arguments) == (shell.pid, ["run", "a job.yaml"])  # so Slurm's SIGTERM reaches it
        return read_call

    return run_script


def test_one_slurm_node_runs_on_a_private_ray(sbatch):
    assert sbatch("slurm-one-node.sh")("loopcast")[1] == ""


def test_many_slurm_nodes_join_one_cluster(sbatch):
    read_call = sbatch("slurm-many-nodes.sh")
    _, address, token, *_ = read_call("loopcast")
    head = parse_ray_start_options(read_call("ray")[4:])
    srun = read_call("srun")
    worker = parse_ray_start_options(srun[srun.index("start") + 1 :])
    assert (head["num_cpus"], worker["num_cpus"], worker["address"]) == (7, 8, address)
    assert address.endswith(f":{head['port']}")
    assert {"--nodes=2", "--exclude=first"} <= set(srun)
    assert read_call("ray")[2] == srun[2] == token == "token:token"


@pytest.mark.parametrize("file", ["cluster.yaml", "deploy/Dockerfile", "deploy/slurm-many-nodes.sh"])
def test_head_has_no_usage_report_url(file):
    assert "RAY_USAGE_STATS_REPORT_URL=none" in (ROOT / file).read_text()
