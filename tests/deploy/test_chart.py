import json
import subprocess
from importlib.metadata import version

import pytest
import yaml
from typer.main import get_command

from daskgraph.cli import app

from .kubernetes import CHART, expand

JOB = {"data": "s3://lab/data.tsv", "out": "s3://lab/net.zarr", "edges": "s3://lab/edges.tsv"}


def template(release="genes", **values):
    return subprocess.run(
        ["helm", "template", release, CHART, "-f", "-"],
        input=json.dumps({"image": {"repository": "daskgraph"}, **values}),
        capture_output=True,
        text=True,
    )


def render(**values):
    done = template(**values)
    assert done.returncode == 0, done.stderr
    return {item["kind"]: item for item in yaml.safe_load_all(done.stdout) if item}


def containers(job):
    cluster, runner = job["spec"]["cluster"]["spec"], job["spec"]["job"]["spec"]
    found = runner["initContainers"] + runner["containers"]
    found += [cluster[role]["spec"]["containers"][0] for role in ("scheduler", "worker")]
    return {container["name"]: container for container in found}


def test_defaults_are_safe():
    objects = render(job=JOB)
    assert objects.keys() == {"DaskJob", "NetworkPolicy", "Secret", "Service"}
    assert objects["Service"]["spec"]["type"] == "ClusterIP"
    ((peer,),) = [rule["from"] for rule in objects["NetworkPolicy"]["spec"]["ingress"]]
    assert peer == {"podSelector": objects["NetworkPolicy"]["spec"]["podSelector"]}
    for container in containers(objects["DaskJob"]).values():
        assert container["image"] == f"daskgraph:{version('daskgraph')}"
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert container["resources"]["limits"].keys() == {"cpu", "memory", "ephemeral-storage"}
        encrypted = {"name": "DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION", "value": "True"}
        assert encrypted in container["env"]


def test_an_empty_list_of_peers_admits_no_one():
    on = {"enabled": True}
    objects = render(autoscaler=on, metrics=on, networkPolicy={"operator": [], "prometheus": []})
    assert len(objects["NetworkPolicy"]["spec"]["ingress"]) == 1


@pytest.mark.parametrize(
    "text",
    ["a b", "$(HOME) $$ ${x} `id`; #", "'\"\\", "x\n- --overwrite", "{{ .Release }}", "no", "007"],
)
def test_values_stay_text(text):
    job = JOB | {"out": f"s3://lab/{text}", "learn": {"layer": text, "seed": 10**7}}
    learn = containers(render(job=job, env={"NOTE": text})["DaskJob"])["learn"]
    arguments = [expand(argument, {"HOME": "/"}) for argument in learn["args"][3:]]
    assert arguments == ["--layer", text, "--seed", "10000000", "--out", job["out"], job["data"]]
    assert [expand(v["value"], {"HOME": "/"}) for v in learn["env"] if v["name"] == "NOTE"] == [
        text
    ]


@pytest.mark.parametrize("on", [True, False])
def test_the_commands_understand_their_flags(on):
    flags = {
        "learn": {"overwrite": on, "counts": on},
        "refine": {"signed": on, "bipartite": on, "bounds": (0.5, 4)},
        "export": {"refined": on},
    }
    steps = containers(render(job=JOB | flags)["DaskJob"])
    for name, wanted in flags.items():
        parsed = get_command(app).commands[name].make_context(name, steps[name]["args"][2:])
        assert wanted.items() <= parsed.params.items()


def test_a_list_is_one_argument_with_commas():
    flags = {"learn": {"covariates": ["donor", "age"]}, "refine": {"spectrum": [0, 0.5, 10**7]}}
    steps = containers(render(job=JOB | flags)["DaskJob"])
    learn, refine = (
        get_command(app).commands[name].make_context(name, steps[name]["args"][2:]).params
        for name in flags
    )
    assert (learn["covariates"], refine["spectrum"]) == ("donor,age", "0,0.5,10000000")


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"image": {"repository": ""}}, "image.repository is not set"),
        ({"release": "a" * 47}, "at most 46"),
        ({"release": "1st"}, "starts with a letter"),
        ({"worker": {"memory": "4GB"}}, "memory"),
        ({"workers": {"replicas": 3}}, "workers"),
        ({"autoscaler": {"minimum": 11}}, "above autoscaler.maximum"),
        ({"env": {"AWS_SECRET_ACCESS_KEY": "x"}}, "Put it in a Secret"),
        ({"job": JOB | {"data": ""}}, "job.data is"),
        ({"job": JOB | {"out": "/data/net.zarr"}}, "set storage.claim"),
        ({"job": JOB | {"edges": "/data/../tmp/e.tsv"}, "storage": {"claim": "c"}}, "job.edges is"),
        ({"job": JOB | {"learn": {"a b": 1}}}, "a b"),
        ({"job": JOB | {"learn": {"covariates": []}}}, "covariates"),
    ],
)
def test_mistakes_are_refused_by_name(values, message):
    done = template(**values)
    assert done.returncode != 0
    assert message in done.stderr
