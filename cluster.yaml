# An autoscaling cluster on AWS. docs/cluster.md says what to create first: a bucket, two instance profiles and
# a security group, whose id replaces sg-REPLACE below. Then, from this folder:
#
#   ray up cluster.yaml
#   ray dashboard cluster.yaml      # an SSH tunnel to the head, left running
#   loopcast submit JOB.yaml --store s3://BUCKET/store
#   ray down cluster.yaml
cluster_name: loopcast
auth_mode: token
max_workers: 20
upscaling_speed: 4.0
idle_timeout_minutes: 2

provider:
  type: aws
  region: us-east-1
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

setup_commands:
  - &install_system_packages cloud-init status --wait; sudo apt-get update && sudo apt-get -o DPkg::Lock::Timeout=600 install -y python3-venv g++ zlib1g-dev
  - &install_uv python3 -m venv ~/uv && ~/uv/bin/pip install uv
  # Ray needs the same Python patch release on every node, whenever it starts.
  - &install_python ~/uv/bin/uv venv --seed --allow-existing --python 3.14.8 ~/venv && (grep -q venv/bin ~/.bashrc || echo 'export PATH=~/venv/bin:$PATH' >> ~/.bashrc)
  - &install_loopcast ~/venv/bin/pip install -c ~/loopcast/constraints.txt ~/loopcast boto3
  - &install_gensim ~/venv/bin/python -m loopcast.install_gensim
# A driver with tensorflow-cpu requests no GPU, so the head gets the general build, without CUDA.
head_setup_commands:
  - >-
    ~/venv/bin/pip uninstall -y tensorflow-cpu tensorflow && ~/venv/bin/pip install -c ~/loopcast/constraints.txt
    "tensorflow==$(grep -oP '^tensorflow==\K\S+' ~/loopcast/constraints.txt)"
worker_setup_commands: []

head_node_type: head
available_node_types:
  # On demand, since it holds each job's driver. With no cores on offer, it gets none of the work.
  head:
    resources: {CPU: 0}
    node_config:
      InstanceType: r7i.xlarge
      IamInstanceProfile: {Name: loopcast-head}
      <<: &machine
        ImageId: resolve:ssm:/aws/service/canonical/ubuntu/server/24.04/stable/current/amd64/hvm/ebs-gp3/ami-id
        # With no group named, Ray makes one that opens SSH to the world.
        SecurityGroupIds: [sg-REPLACE]
        MetadataOptions: {HttpTokens: required}
        BlockDeviceMappings:
          - DeviceName: /dev/sda1
            Ebs: {VolumeSize: 100, VolumeType: gp3, Encrypted: true}
  cpu:
    min_workers: 0
    max_workers: 20
    resources: {CPU: 16}
    node_config:
      <<: *machine
      InstanceType: m7i.4xlarge
      InstanceMarketOptions: {MarketType: spot}
      IamInstanceProfile: {Name: loopcast-worker}
  # Off until max_workers is raised. Only the neural models use a GPU.
  gpu:
    min_workers: 0
    max_workers: 0
    resources: {CPU: 4, GPU: 1}
    node_config:
      <<: *machine
      ImageId: resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id
      InstanceType: g6.xlarge
      InstanceMarketOptions: {MarketType: spot}
      IamInstanceProfile: {Name: loopcast-worker}
    # A node type's commands replace `setup_commands`, so these start from the bare machine.
    worker_setup_commands:
      - *install_system_packages
      - *install_uv
      - *install_python
      - *install_loopcast
      - *install_gensim
      - >-
        ~/venv/bin/pip uninstall -y tensorflow-cpu && ~/venv/bin/pip install -c ~/loopcast/constraints.txt
        "tensorflow[and-cuda]==$(grep -oP '^tensorflow==\K\S+' ~/loopcast/constraints.txt)"

# Every node installs this checkout, so the cluster has the version that submits to it.
file_mounts:
  ~/loopcast/platform: platform
  ~/loopcast/pyproject.toml: pyproject.toml
  ~/loopcast/constraints.txt: constraints.txt
  ~/loopcast/README.md: README.md
rsync_exclude: ["**/__pycache__"]

head_start_ray_commands:
  - ray stop
  # With a URL, the head reports that statistics are off.
  - >-
    ulimit -n 65536; export RAY_USAGE_STATS_REPORT_URL=none;
    ray start --head --port=6379 --num-cpus=0 --dashboard-host=127.0.0.1
    --autoscaling-config=~/ray_bootstrap_config.yaml --disable-usage-stats
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
