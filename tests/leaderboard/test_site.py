import csv
import gzip
import html
import json
import re
import shutil
import tracemalloc

import jsonschema
import pytest
import yaml
from markdown_it import MarkdownIt

from runner.core.errors import InputError
from runner.core.source import schema
from runner.leaderboard.site import MANIFEST, build_site
from tests.leaderboard.submissions import standings_of
from tests.results.runs import edit, first, sample, write_run
from tests.support import cli

pytestmark = pytest.mark.slow

NAMES = [
    "<script>alert(1)</script>",
    "=1+1",
    " +1",
    "@SUM(1)",
    "-2;=3",
    "\t=1\r\n=2",
    "../../escape",
    "a|b](javascript:x) ![i](//host/i) `c` *d* _e_ &amp; {{ f }} \\",
    "\x1b[31mred\u202e",
    "CON",
    "模型",
    "",
    "x" * 5000,
]


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def names(site):
    board = standings_of(site)
    return [row["name"] for table in board["tables"] for row in table["rows"]]


@pytest.fixture
def runs(tmp_path):
    return [write_run(tmp_path / "in" / name, first(passes, 20)) for name, passes in (("a", 18), ("b", 2))]


@pytest.fixture
def site(tmp_path):
    return tmp_path / "site"


def test_the_command_builds_the_same_bytes_from_any_order_place_or_zone(runs, tmp_path):
    runs.append(write_run(tmp_path / "in" / "c", first(9, 20), "a"))
    runs.append(write_run(tmp_path / "in" / "d", first(9, 20), complete=False))
    runs.append(write_run(tmp_path / "in" / "e", first(9, 20), protocol={"grading": "other"}))
    moved = [shutil.copy(path, tmp_path / f"{9 - index}.json") for index, path in enumerate(runs)]
    one = cli("leaderboard", tmp_path / "in", "--out", tmp_path / "one", env={"PYTHONHASHSEED": "1", "TZ": "UTC"})
    two = cli("leaderboard", *moved[::-1], "--out", "two", cwd=tmp_path, env={"PYTHONHASHSEED": "2", "TZ": "XX-9"})
    assert (one.returncode, two.returncode) == (0, 0)
    assert "90.0%" in one.stdout and "Not ranked: d " in one.stdout
    assert contents(tmp_path / "one") == contents(tmp_path / "two")
    assert not any(str(tmp_path).encode() in content for content in contents(tmp_path / "one").values())


def test_each_row_has_its_files_and_every_link_leads_somewhere(runs, site, tmp_path):
    write_run(tmp_path / "in" / "c", [True], complete=False)
    build_site([tmp_path / "in"], site)
    board = standings_of(site)
    jsonschema.Draft202012Validator.check_schema(schema("leaderboard"))
    jsonschema.validate(board, schema("leaderboard"))
    for row, path in zip(board["tables"][0]["rows"], runs, strict=True):
        assert (site / row["results"]).read_bytes() == path.read_bytes()
        assert yaml.safe_load((site / row["spec"]).read_text()) == json.loads(path.read_text())["spec"]
        assert (row["check"], row["verified"]) == (f"mbpp-runner verify {row['results']}", False)
    for page in site.rglob("*.html"):
        for link in set(re.findall('(?:href|src)="([^"]*)"', page.read_text())) - {"data:,"}:
            name, _, anchor = link.partition("#")
            target = (page.parent / name).resolve() if name else page
            assert target.is_relative_to(site) and target.is_file()
            assert not anchor or f'id="{anchor}"' in target.read_text()


def test_a_file_given_twice_or_copied_is_listed_once(runs, site, tmp_path):
    build_site([*runs, runs[0], tmp_path / "in", shutil.copy(runs[0], tmp_path / "copy.json")], site)
    assert names(site) == ["a", "b"]


def test_runs_with_one_name_are_told_apart(runs, site, tmp_path):
    board = build_site([*runs, write_run(tmp_path / "c", first(9, 20), "a")], site)
    assert len({row.run.name for row in board.tables[0].rows}) == len(list(site.glob("runs/*"))) == 3


def test_folders_are_searched_for_results_by_any_name(runs, site, tmp_path):
    runs[1].rename(tmp_path / "in" / "b.json")
    (tmp_path / "in" / "package.json").write_text('{"name": "other"}')
    write_run(tmp_path / "in" / ".trash", first(3, 20))
    build_site([tmp_path / "in"], site)
    assert names(site) == ["a", "b"]


@pytest.mark.parametrize("out", ["site", "in/site", "in"])
def test_a_rebuild_drops_withdrawn_runs_and_nothing_else(runs, tmp_path, out):
    site = tmp_path / out
    build_site([tmp_path / "in"], site)
    ours = [site / "CNAME", site / "runs" / "notes.txt", next(site.glob("runs/b-*")) / "mine.txt", runs[0]]
    for path in ours[:3]:
        path.write_text("mine")
    runs[1].unlink()
    build_site([tmp_path / "in"], site)
    assert names(site) == ["a"]
    assert [path.name for path in site.glob("runs/b-*/*")] == ["mine.txt"]
    assert all(path.exists() for path in ours)


def test_a_site_can_be_rebuilt_from_its_own_copies(runs, site):
    build_site(runs, site)
    before = contents(site)
    build_site([site / "runs"], site)
    assert contents(site) == before


@pytest.mark.parametrize("name", ["index.html", "leaderboard.md", "runs"])
def test_a_file_that_is_not_ours_is_never_overwritten(runs, site, name):
    site.mkdir()
    (site / name).write_text("mine")
    with pytest.raises(InputError, match="choose another --out"):
        build_site(runs, site)
    assert contents(site) == {name: b"mine"}


def test_an_edited_manifest_or_a_link_cannot_delete_other_files(runs, site, tmp_path):
    build_site(runs, site)
    (site / "CNAME").write_text("mine")
    with open(site / MANIFEST, "a") as manifest:
        manifest.write(f"../in/a/results.json\n{runs[0]}\nCNAME\nruns/../../in/a/results.json\n")
    build_site(runs, site)
    with open(site / MANIFEST, "a") as manifest:
        manifest.write("runs/link/results.json\n")
    (site / "runs" / "link").symlink_to(tmp_path / "in" / "a")
    with pytest.raises(InputError, match="real folder"):
        build_site(runs, site)
    assert runs[0].exists() and (site / "CNAME").exists()


def test_a_bad_file_leaves_the_old_site_and_makes_no_new_one(runs, site, tmp_path):
    build_site(runs, site)
    before = contents(site)
    edit(runs[1], lambda r: r["tasks"][-1]["samples"][0].pop("response"))
    for out in (site, tmp_path / "new"):
        done = cli("leaderboard", *runs, "--out", out)
        assert done.returncode == 2 and str(runs[1]) in done.stderr
    assert contents(site) == before and not (tmp_path / "new").exists()


def test_bad_arguments(runs, site, tmp_path):
    (tmp_path / "empty").mkdir()
    for inputs, out, message in [
        ([tmp_path / "typo"], site, "not a file or a folder"),
        ([*runs, tmp_path / "empty"], site, "no results file in"),
        (runs, runs[0], "not a folder"),
    ]:
        with pytest.raises(InputError, match=message):
            build_site(inputs, out)


def test_names_stay_text_in_every_format(tmp_path, site):
    for index, name in enumerate(NAMES):
        write_run(tmp_path / "in" / str(index), first(index, 20), name, spec={"prompt": name}, prompt=f"{index}")
    done = cli("leaderboard", tmp_path / "in", "--out", site, "--mix-prompts", "--title", NAMES[0])
    assert all(line.isprintable() for line in done.stdout.split("\n"))
    assert sorted(names(site)) == sorted(NAMES)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "site"]
    assert all(re.fullmatch("[a-z0-9][a-z0-9-]{13,52}", path.name) for path in site.glob("runs/*"))

    text = (site / "leaderboard.csv").read_text()
    assert len(text.splitlines()) == len(NAMES) + 1
    for delimiter in ",;":
        cells = [cell for row in csv.reader(text.splitlines(), delimiter=delimiter) for cell in row]
        assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]
    assert "'=1+1" in [row["name"] for row in csv.DictReader(text.splitlines())]

    page = MarkdownIt("commonmark").enable("table").render((site / "leaderboard.md").read_text())
    assert not re.search(r"<(?!/|(h1|h2|p|ul|li|table|thead|tbody|tr|th|td|a|code)\b)", page)
    assert all(link.startswith(("runs/", "mbpp-runner.tar.gz")) for link in re.findall('href="([^"]*)"', page))
    shown = {html.unescape(name) for name in re.findall('index.html">([^<]*)</a>', page)}
    assert shown >= {NAMES[0], NAMES[1], NAMES[7]}


def test_memory_does_not_grow_with_the_replies(runs, tmp_path, site):
    build_site(runs, site)
    path = write_run(tmp_path / "big", [[sample(True, f"{n} " + "x" * 40_000)] * 5 for n in range(200)])
    tracemalloc.start()
    try:
        build_site([path], site)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < path.stat().st_size / 5


def test_a_file_saved_another_way_is_the_same_run_and_is_published_as_plain_json(runs, site, tmp_path):
    saved = tmp_path / "saved.json.gz"
    saved.write_bytes(gzip.compress(runs[0].read_text().replace("\n", "\r\n").encode("utf-16")))
    build_site([saved, *runs], site)
    build_site(runs, tmp_path / "plain")
    assert contents(site) == contents(tmp_path / "plain")
