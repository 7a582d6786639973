import csv

import pytest

import auditor
from tests.catalog.test_snapshot import SAMPLE

HEADER = "region,instance_type,on_demand_usd_per_hour\n"
EXPECTED = {"g6.xlarge": 0.8048, "g5.xlarge": 1.006, "p5.48xlarge": 1055.04}
CLEAN = HEADER + "".join(f"us-east-1,{name},{price}\n" for name, price in EXPECTED.items())
GERMAN = CLEAN.replace(",", ";").replace("0.8", "0,8").replace("1.0", "1,0").replace("1055.", "1.055,")


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8", regions=("us-east-1",)):
        (tmp_path / "p.csv").write_bytes(text.encode(encoding))
        return auditor.load_catalog(regions=regions, prices=tmp_path / "p.csv")

    return load


FORMS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "semicolons and decimal commas": GERMAN,
    "excel's hint": "sep=;\n" + GERMAN,
    "quoted decimal commas": '"' + GERMAN.strip().replace(";", '","').replace("\n", '"\n"') + '"',
    "title, gaps and total": "Rates by instance type,,\n\n" + CLEAN + ",,\nTotal,,1056.85\nFrom finance, 2026\n",
    "two files joined": CLEAN + "\ufeff" + CLEAN,
    "spaces and capitals": CLEAN.upper().replace(",", " , "),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "currency signs": 'API Name,Price\ng6.xlarge,$0.8048 hourly\ng5.xlarge,1.006 USD\np5.48xlarge,"$1,055.04"',
    "a spot column": CLEAN.replace("region,", "region,spot price,").replace("-1,", "-1,0.1,"),
    "no price": CLEAN + "us-east-1,m5.large,\nus-east-1,c5.large,N/A\nus-east-1,r5.large,0\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_way_of_saving_gives_the_same_prices(load, form):
    region = load(FORMS[form]).region("us-east-1")
    assert (region.prices, region.currency) == (EXPECTED, "USD")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_every_encoding_does_too(load, encoding):
    assert load("Preise für März\n" + GERMAN, encoding).region("us-east-1").prices == EXPECTED


def test_the_reference_list_is_read_to_the_last_row(shared):
    path = shared / "data" / "on-demand-prices.csv"
    rows = csv.DictReader(path.read_text().splitlines())
    expected = {row["instance_type"]: float(row["on_demand_usd_per_hour"]) for row in rows}
    assert auditor.load_catalog(prices=path).region("us-east-1").prices == expected


def test_one_regions_prices_are_not_taken_for_anothers(load):
    catalog = load(CLEAN, regions=["us-east-1", "eu-west-1"])
    assert (catalog.region("eu-west-1").prices, catalog.warnings) == ({}, ("eu-west-1: p.csv has no prices there",))


def test_a_row_for_one_region_beats_a_row_for_all(load):
    catalog = load(HEADER + "us-east-1,g6.xlarge,1\n*,g6.xlarge,2\n", regions=["us-east-1", "eu-west-1"])
    assert [catalog.region(name).prices for name in catalog.regions] == [{"g6.xlarge": 2}, {"g6.xlarge": 1}]


def test_another_currency_replaces_the_collected_prices(tmp_path):
    (tmp_path / "p.csv").write_text("instance_type;price\ng6.xlarge;0,75 €\n", encoding="utf-8")
    region = auditor.load_catalog(SAMPLE, prices=tmp_path / "p.csv").region("us-west-2")
    assert (region.prices, region.spot_prices, region.currency) == ({"g6.xlarge": 0.75}, {}, "EUR")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", ": the file is empty"),
        (HEADER, ": it holds no price"),
        ("us-east-1,g6.xlarge,0.8\n", ":1: no header row"),
        ("instance_type,price_per_month\ng6.xlarge,580\n", ":1: no header row"),
        ("instance_type,list price,our price\ng6.xlarge,1,2\n", ":1: 'list price' and 'our price' could each be"),
        (CLEAN + "us-east-1,m5.large,0,096\n", ":5: more cells than the header"),
        (CLEAN + 'us-east-1,m5.large,"0,096"\n', ":5: '0,096' has another decimal mark than '0.8048' on line 2"),
        ("instance_type;price\ng5.xlarge;1,006\n", ":2: '1,006' could be a fraction or thousands"),
        ("instance_type;price\ng5.xlarge;1.006\n", ":2: '1.006' could be a fraction or thousands"),
        (CLEAN + "us-east-1,m5.large,-1\n", ":5: '-1' is not an hourly price"),
        (CLEAN + "us-east-1,m5.large,inf\n", ":5: 'inf' is not an hourly price"),
        (CLEAN + "us-east-1,m5.large,1e99\n", ":5: '1e99' is not an hourly price"),
        (CLEAN + "us-east-1,g6.xlarge,2\n", ":5: a second, different price"),
        (CLEAN + "us-east-1,g6 xlarge,2\n", ":5: 'g6 xlarge' is not an instance type"),
        (CLEAN + "Tokyo,m5.large,2\n", ":5: 'tokyo' is not a region"),
        (CLEAN + ",m5.large,2\n", ":5: '' is not a region"),
        (CLEAN + "us-east-1,m5.large,€2\n", ":1: it mixes currencies: EUR, USD"),
        (CLEAN + "us-east-1,m5.la", ":5: fewer cells than the header"),
        (HEADER + '"us-east-1,m5.large,1\n' + CLEAN, ":2: a quote is not closed"),
    ],
    ids=lambda value: value[-24:],
)
def test_what_is_not_certain_is_refused_with_its_line(load, text, words):
    with pytest.raises(auditor.AuditorError) as caught:
        load(text)
    assert f"p.csv{words}" in str(caught.value)
