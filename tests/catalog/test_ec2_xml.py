import pytest
from botocore.parsers import create_parser

from auditor.catalog.aws import ec2_xml
from tests.fake_aws import Account, actions, wire


def parse_both_ways(action, body):
    operation = wire.operation("ec2", action)
    response = {"status_code": 200, "headers": {}, "body": body}
    theirs = create_parser("ec2").parse(dict(response), operation.output_shape)
    ours = {}
    ec2_xml.before_parse(operation, response, ours)
    del theirs["ResponseMetadata"]
    return ours, theirs, response["body"]


@pytest.mark.parametrize(
    ("action", "answer"),
    [
        ("DescribeInstanceTypes", actions.describe_instance_types),
        ("DescribeInstanceTypeOfferings", actions.describe_instance_type_offerings),
    ],
)
def test_a_whole_region_parses_as_botocore_parses_it(action, answer):
    rows = answer(Account(["us-east-1"]), "us-east-1", {}) | {"NextToken": "a&b"}
    ours, theirs, _ = parse_both_ways(action, wire.ec2_answer(action, rows))
    assert ours == theirs
    assert len(ours[action.removeprefix("Describe")]) == 1412


ODD = b"""<?xml version="1.0" encoding="UTF-8"?>
<DescribeInstanceTypesResponse xmlns="http://ec2.amazonaws.com/doc/2016-11-15/">
  <instanceTypeSet>
    <item> <instanceType>g6.xlarge</instanceType> <hypervisor/> <gpuInfo><gpus/></gpuInfo> <new><a>1</a></new> </item>
  </instanceTypeSet>
</DescribeInstanceTypesResponse>"""


def test_indentation_empty_elements_and_new_members_do_too():
    ours, theirs, _ = parse_both_ways("DescribeInstanceTypes", ODD)
    expected = {"InstanceTypes": [{"InstanceType": "g6.xlarge", "Hypervisor": "", "GpuInfo": {"Gpus": []}}]}
    assert ours == theirs == expected


def test_a_kind_of_value_without_a_reader_is_left_to_botocore(monkeypatch):
    monkeypatch.delitem(ec2_xml._SCALARS, "boolean")
    ec2_xml._answer_reader.cache_clear()
    ours, _, body = parse_both_ways("DescribeInstanceTypes", ODD)
    assert (ours, body) == ({}, ODD)
