# A head and up to 8 GPU workers on AWS, for Ray's cluster launcher. See docs/cluster.md.
#
# It names two roles, which must be made once for each account: `casa cluster template --aws-roles`.
#
#   casa cluster check ray_cluster.yaml
#   ray up ray_cluster.yaml
#   ray dashboard ray_cluster.yaml        # forwards port 8265; keep it open
#   casa submit SPEC --address http://127.0.0.1:8265 --storage s3://YOUR-BUCKET/casa
#
# Everything of value is in the bucket, so any node, the head included, can be lost.
cluster_name: casa
auth_mode: token  # `ray up` makes ~/.ray/auth_token and copies it to every node
max_workers: 8
upscaling_speed: 8.0
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false  # stopped instances still pay for their disks

auth:
  ssh_user: ubuntu

docker:
  image: rayproject/ray:2.61.0-py311-gpu
  container_name: casa
  run_options: ["--ulimit nofile=65536:65536"]

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # it drives the sweep and serves MLflow, and trains nothing
    node_config:
      InstanceType: m6i.2xlarge
      # AWS's Ubuntu image with Docker and the NVIDIA driver. Ray's default is too old for torch.
      ImageId: &image resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-22.04/latest/ami-id
      BlockDeviceMappings: &disk
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 200, VolumeType: gp3}}
      # The role that `ray up` would make may neither look that image up nor give a worker a role.
      IamInstanceProfile: {Name: casa-head}
  gpu:
    min_workers: 0
    max_workers: 8
    resources: {CPU: 8, GPU: 1}
    node_config:
      InstanceType: g6.2xlarge  # one L4
      ImageId: *image
      BlockDeviceMappings: *disk
      InstanceMarketOptions: {MarketType: spot}  # a reclaimed worker's runs resume elsewhere
      IamInstanceProfile: {Name: casa-worker}  # may use one bucket, and nothing else

# The packages that a run needs. casa itself travels with each job, so it is not installed.
setup_commands:
  - >-
    pip install --quiet "ray[tune,default]==2.61.0" torch==2.13.0 mlflow==3.19.0 optuna==5.1.0
    numpy==2.4.6 scipy==1.17.1 scikit-learn==1.9.1 numba==0.68.1 pandas==3.1.2 matplotlib==3.11.2
    safetensors==0.8.0 fsspec==2026.9.0 s3fs==2026.9.0 pydantic==2.14.4 ruamel.yaml==0.19.1
    click==8.5.1 rich==15.0.0 jinja2==3.1.6 filelock==4.7.0 platformdirs==4.16.0 psutil==7.2.2
    threadpoolctl==3.8.0 joblib==1.6.0 packaging==26.4 smplx==0.1.28 boto3==1.44.23
head_setup_commands: []

head_start_ray_commands:
  - ray stop
  # A view of the store, which `casa sync` can rebuild. The lock keeps a second `ray up` from
  # starting a second server.
  - >-
    mkdir -p ~/mlflow && cd ~/mlflow &&
    MLFLOW_DISABLE_TELEMETRY=true MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false
    setsid --fork flock --nonblock server.lock
    mlflow server --host 127.0.0.1 --port 5000 --workers 1
    --backend-store-uri sqlite:///$HOME/mlflow/mlflow.db
    --artifacts-destination $HOME/mlflow/artifacts >> server.log 2>&1 < /dev/null
  # For a team's server, put its address in MLFLOW_TRACKING_URI and remove the command above.
  - >-
    ulimit -n 65536;
    export MLFLOW_TRACKING_URI=http://127.0.0.1:5000 MLFLOW_DISABLE_TELEMETRY=true
    RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=;
    ray start --head --port=6379 --object-manager-port=8076 --dashboard-host=127.0.0.1
    --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; export RAY_USAGE_STATS_ENABLED=0;
    ray start --address=$RAY_HEAD_IP:6379 --object-manager-port=8076 --disable-usage-stats
