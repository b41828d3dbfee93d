"""`ray_cluster.yaml` and its roles, through Ray's own AWS code, on moto with its IAM checks on."""

import logging
import shutil
from contextlib import contextmanager

import boto3
import pytest
import yaml
from botocore.exceptions import ClientError
from moto import mock_aws
from moto.core import enable_iam_authentication
from moto.ec2.exceptions import EC2ClientError
from moto.ec2.responses.instances import InstanceResponse
from moto.iam.access_control import IAMPolicy, PermissionResult, create_access_key
from moto.iam.models import iam_backends
from ray.autoscaler._private import commands
from ray.autoscaler._private.aws import config as bootstrap
from ray.autoscaler._private.aws import utils
from ray.autoscaler._private.aws.node_provider import AWSNodeProvider
from ray.autoscaler.v2.instance_manager import node_provider
from ray.autoscaler.v2.instance_manager.config import FileConfigReader

from casa_cluster.launches import last_error
from casa_cluster.templates import template

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

ACCOUNT, REGION, BUCKET = "123456789012", "us-west-2", "our-bucket"


def with_the_checks_that_moto_lacks(run_instances):
    """moto asks only for ec2:RunInstances. AWS also asks for these rights of the caller."""

    def checked(request):
        key = request.headers["Authorization"].partition("Credential=")[2].partition("/")[0]
        needs = {}
        if name := request._get_param("IamInstanceProfile.Name"):
            (role,) = iam_backends[ACCOUNT]["aws"].get_instance_profile(name).roles
            needs["iam:PassRole"] = role.arn
        if (image := request._get_param("ImageId")).startswith("resolve:ssm:"):
            name = image.removeprefix("resolve:ssm:")
            needs["ssm:GetParameters"] = f"arn:aws:ssm:{REGION}::parameter{name}"
        if key != "admin":
            policies = create_access_key(ACCOUNT, "aws", key, request.headers).collect_policies()
            for action, resource in needs.items():
                verdicts = [IAMPolicy(p).is_action_permitted(action, resource) for p in policies]
                if PermissionResult.PERMITTED not in verdicts:
                    raise EC2ClientError("UnauthorizedOperation", f"not authorized: {action}")
        return run_instances(request)

    return checked


@pytest.fixture
def account(shell, monkeypatch):
    """An account in which the one-time command of the docs has been run."""
    shell(
        {"AWS_ACCESS_KEY_ID": "admin", "AWS_SECRET_ACCESS_KEY": "x", "AWS_DEFAULT_REGION": REGION}
    )
    checked = with_the_checks_that_moto_lacks(InstanceResponse.run_instances)
    monkeypatch.setattr(InstanceResponse, "run_instances", checked)
    monkeypatch.setattr(bootstrap.time, "sleep", lambda _: None)  # Ray waits for IAM to settle.
    settings = {"core": {"mock_credentials": False}, "iam": {"load_aws_managed_policies": True}}
    with mock_aws(config=settings):
        boto3.client("cloudformation").create_stack(
            StackName="casa",
            TemplateBody=template("aws-roles"),
            Parameters=[{"ParameterKey": "Bucket", "ParameterValue": BUCKET}],
            Capabilities=["CAPABILITY_NAMED_IAM"],
        )
        yield
    forget_clients()


def forget_clients():
    boto3.DEFAULT_SESSION = None
    utils.resource_cache.cache_clear()
    utils.client_cache.cache_clear()


@contextmanager
def on(instance):
    """With the rights of an instance's role, and with every request checked."""
    name = instance.iam_instance_profile["Arn"].rpartition("/")[2]
    profile = boto3.client("iam").get_instance_profile(InstanceProfileName=name)["InstanceProfile"]
    assumed = boto3.client("sts").assume_role(
        RoleArn=profile["Roles"][0]["Arn"], RoleSessionName=instance.id
    )["Credentials"]
    with pytest.MonkeyPatch.context() as patch, enable_iam_authentication():
        patch.setenv("AWS_ACCESS_KEY_ID", assumed["AccessKeyId"])
        patch.setenv("AWS_SECRET_ACCESS_KEY", assumed["SecretAccessKey"])
        patch.setenv("AWS_SESSION_TOKEN", assumed["SessionToken"])
        forget_clients()
        yield
    forget_clients()


def instances(kind):
    tag = {"Name": "tag:ray-user-node-type", "Values": [kind]}
    return list(boto3.resource("ec2").instances.filter(Filters=[tag]))


def ray_up(config, folder):
    """Up to the point at which it would log in. Gives the file that the head's autoscaler gets."""
    forget_clients()
    config = commands._bootstrap_config(config, no_config_cache=True)
    node = config["head_node"] | config["available_node_types"]["head"]["node_config"]
    provider = AWSNodeProvider(config["provider"], "casa")
    provider.create_node(node, {"ray-user-node-type": "head"}, 1)
    shutil.copy(config["auth"]["ssh_private_key"], folder / "ray_bootstrap_key.pem")
    with commands._set_up_config_for_head_node(config, provider, False, False)[1] as sent:
        return shutil.copy(sent.name, folder / "ray_bootstrap_config.yaml")


def autoscaler(launcher):
    """Its provider, and what launches a worker through it."""
    reader = FileConfigReader(str(launcher), skip_content_hash=True)
    provider = AWSNodeProvider(reader.get_cached_autoscaling_config().get_provider_config(), "casa")
    adapter = node_provider.NodeProviderAdapter(provider, reader)
    return provider, lambda: adapter._launch_nodes_by_type("gpu", 1, "request")


@pytest.fixture
def autoscaler_log(caplog):
    node_provider.logger.addHandler(caplog.handler)  # Ray's loggers do not pass their lines up.
    with caplog.at_level(logging.INFO, node_provider.logger.name):
        yield caplog
    node_provider.logger.removeHandler(caplog.handler)


def test_the_head_starts_a_worker_that_may_use_one_bucket(account, tmp_path, autoscaler_log):
    for name in (BUCKET, "another-bucket"):
        place = {"LocationConstraint": REGION}
        boto3.client("s3").create_bucket(Bucket=name, CreateBucketConfiguration=place)
    launcher = ray_up(yaml.safe_load(template()), tmp_path)
    (head,) = instances("head")
    with on(head):
        provider, launch_worker = autoscaler(launcher)
        launch_worker()
        assert "Launched 1 nodes" in autoscaler_log.text and not last_error(autoscaler_log.text)
        (started,) = provider.non_terminated_nodes({"ray-user-node-type": "gpu"})
        provider.set_node_tags(started, {"ray-node-status": "up-to-date"})

    (worker,) = instances("gpu")
    for node in (head, worker):
        with on(node):
            s3, place = boto3.client("s3"), {"Bucket": BUCKET, "Key": "casa/results/key.json"}
            s3.put_object(Body=b"{}", **place)
            assert s3.get_object(**place)["Body"].read() == b"{}"
            assert s3.list_objects_v2(Bucket=BUCKET)["KeyCount"] == 1
            s3.delete_object(**place)
            with pytest.raises(ClientError, match="AccessDenied"):
                s3.put_object(Bucket="another-bucket", Key="key", Body=b"")
    with on(worker), pytest.raises(ClientError, match="AccessDenied"):
        boto3.client("ec2").terminate_instances(InstanceIds=[head.id])
    with on(head):
        autoscaler(launcher)[0].terminate_nodes([worker.id])
    assert instances("gpu")[0].state["Name"] == "terminated"


@pytest.mark.parametrize("lacking", ["iam:PassRole", "ssm:GetParameters"])
def test_with_rays_default_role_it_cannot_and_says_so(account, tmp_path, autoscaler_log, lacking):
    config = yaml.safe_load(template())
    for kind in ["head"] if lacking == "iam:PassRole" else ["head", "gpu"]:
        del config["available_node_types"][kind]["node_config"]["IamInstanceProfile"]
    launcher = ray_up(config, tmp_path)
    with on(*instances("head")):
        autoscaler(launcher)[1]()
    assert not instances("gpu")
    assert last_error(autoscaler_log.text) == (
        "the autoscaler cannot start a gpu worker: "
        f"(UnauthorizedOperation): not authorized: {lacking}"
    )
