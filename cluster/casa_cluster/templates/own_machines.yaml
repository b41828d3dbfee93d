# Your own machines as a Ray cluster. See docs/cluster.md.
#
# Each needs SSH by key, rsync, Docker with NVIDIA's container toolkit, and one folder that all of
# them and your laptop mount at the same path (or an s3:// store, which needs no volume).
#
#   casa cluster check own_machines.yaml
#   ray up own_machines.yaml
#   ray dashboard own_machines.yaml       # forwards port 8265; keep it open
#   casa submit SPEC --address http://127.0.0.1:8265 --storage /shared/casa
cluster_name: casa
auth_mode: token  # `ray up` makes ~/.ray/auth_token and copies it to every node

provider:
  type: local
  head_ip: 192.0.2.10
  worker_ips: [192.0.2.11, 192.0.2.12]

auth:
  ssh_user: ubuntu
  ssh_private_key: ~/.ssh/id_ed25519

# In a container, `ray stop` below cannot end anybody else's Ray on these machines.
docker:
  image: "@IMAGE@"
  container_name: casa
  run_options:
    - --ulimit nofile=65536:65536
    - --volume /shared/casa:/shared/casa  # must be writable for the image's user, id 1000

# The packages that a run needs. casa itself travels with each job, so it is not installed.
setup_commands:
  - >-
    @INSTALL@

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
