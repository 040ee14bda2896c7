"""Walks every route of the application, so a new one is covered without being listed here."""

import itertools
import re
from urllib.parse import quote

import pytest
from fastapi.routing import APIRoute, iter_route_contexts

from dashboards.tests.world import BAD_CASE, FLAKY_TEST, HUSH, PRIVATE, PUBLIC, VAULT

# These have credentials of their own, or begin a sign-in.
_NOT_FOR_VIEWERS = ("/worker/", "/webhooks/", "/sign-in")


def _routes(world, method):
    return [
        route
        for route in iter_route_contexts(world.app.routes)
        if isinstance(route.original_route, APIRoute)
        and method in route.methods
        and not route.path.startswith(_NOT_FOR_VIEWERS)
    ]


def _query_fields(dependant):
    nested = (field for inner in dependant.dependencies for field in _query_fields(inner))
    return [*dependant.query_params, *nested]


def _aims(world):
    """Values for every parameter, all pointing at one secret."""
    for word, repository, run, base, names, pool, vendor, number in (
        (VAULT, PRIVATE, "vault pull", "vault", [f"ops-{VAULT}", "unit"], "lab", "lab", 1),
        (HUSH, PUBLIC, "blamed", "green", ["partner"], "npu", "Orion", 7),
        (HUSH, PUBLIC, "skipped", "red", ["partner-unit"], "npu", "Orion", 8),
    ):
        for job in (world.job(run, name) for name in names):
            test = BAD_CASE if job.plan.conform else FLAKY_TEST + word
            yield {
                **dict.fromkeys(("run_id", "run", "head"), job.run_id),
                **dict.fromkeys(("attempt_id", "attempt"), job.attempts[0].id),
                "job_id": job.id,
                "job": job.name,
                "base": world.ids[base],
                "branch": "main",
                "repository": repository,
                "owner": "acme",
                "number": number,
                "pool": pool,
                "vendor": vendor,
                "op": word,
                "path": "dist/*.whl",
                "address": "branch/main/simple/",
                "name": test,
                "q": word,
                "worker_id": world.workers[pool].token_id,
            }


def _requests(route, aims, filtered):
    """With only the parameters that it requires, and if `filtered`, with each other in turn."""
    fields = {
        field.name: field.field_info.is_required() for field in _query_fields(route.dependant)
    }
    found = set()
    for aim in aims:
        in_path = aim | {"name": aim["repository"].partition("/")[2]}
        path = re.sub(
            r"\{(\w+)(:path)?\}", lambda m, v=in_path: quote(str(v.get(m[1], 1))), route.path
        )
        required = tuple((name, aim[name]) for name in fields if fields[name])
        found.add((path, required))
        optional = (name for name in fields if filtered and name in aim and not fields[name])
        found.update((path, (*required, (name, aim[name]))) for name in optional)
    return sorted(found, key=str)


def _telling(world, login, secrets):
    """The routes whose answers give away one of the telltale words."""

    def tells(answer, word):
        if word in str(answer.request.url):
            return _differs_from_nonsense(world, login, answer, word)
        return word in answer.text + str(answer.headers)

    aims, told = [aim for aim in _aims(world) if aim["q"] in secrets], set()
    for route in _routes(world, "GET"):
        for path, query in _requests(route, aims, filtered=login in (None, "admin")):
            answer = world.person(login).get(path, params=query)
            assert answer.status_code < 500, answer.url
            if any(tells(answer, word) for word in secrets):
                told.add(route.path)
                break
    return told


def _differs_from_nonsense(world, login, answer, word):
    """A page may repeat a word that it was given, but must treat it like any other."""
    other = world.person(login).get(str(answer.request.url).replace(word, "z" * len(word)))
    texts = [each.text.replace("z" * len(word), word) for each in (answer, other)]
    return answer.status_code != other.status_code or texts[0].count(word) != texts[1].count(word)


@pytest.mark.parametrize(
    ("login", "secrets"),
    [(None, [VAULT, HUSH]), ("oona", [VAULT]), ("max", [HUSH])],
    ids=["a stranger", "a vendor's member", "a writer from another vendor"],
)
def test_secrets_reach_only_those_who_may_see_them(world, login, secrets):
    assert _telling(world, login, secrets) == set()


def test_the_walk_finds_the_secrets_wherever_an_administrator_looks(each_world):
    told = _telling(each_world, "admin", [VAULT, HUSH])
    silent = {route.path for route in _routes(each_world, "GET")} - told
    hold_no_text = {"/healthz", "/metrics", "/account", "/pools.csv"}
    assert {path for path in silent if "/schemas/" not in path} <= hold_no_text


def test_a_private_repository_looks_like_none(world):
    stranger, run_id = world.person(), world.ids["vault"]
    for template in ("/runs/{}", "/api/v1/runs/{}", "/api/v1/runs/{}/tests", "/runs/{}/jobs.csv"):
        hidden, absent = (stranger.get(template.format(each)) for each in (run_id, 987654))
        assert hidden.status_code == absent.status_code == 404
        assert hidden.text.replace(template.format(run_id), template.format(987654)) == absent.text
    assert "no results" in stranger.get("/badges/lab.svg").text
    assert "lab" not in stranger.get("/pools.csv").text
    assert "lab" in world.person("maria").get("/pools.csv").text


def test_everyone_sees_a_private_jobs_state_and_no_more(world):
    job = world.job("blamed", "partner")
    seen = world.person().get(f"/api/v1/jobs/{job.id}").json()
    assert (seen["job"]["state"], seen["job"]["verdict"]) == ("failed", "new")
    assert (seen["restricted"], seen["job"]["detail"], seen["attempts"]) == (True, "", [])
    assert "no results" in world.person().get("/badges/Orion.svg").text
    assert "cases" in world.person("oona").get("/badges/Orion.svg").text


def test_every_write_needs_a_person_and_their_csrf_token(world):
    aim = next(_aims(world))
    writes = [(m, r) for m in ("POST", "PUT", "PATCH", "DELETE") for r in _routes(world, m)]
    assert len(writes) >= 8
    wrong = {"X-CSRF-Token": "0" * 64}
    for (method, route), headers in itertools.product(writes, ({}, wrong)):
        path = re.sub(r"\{(\w+)(:path)?\}", lambda m: str(aim.get(m[1], 1)), route.path)
        for login, refusal in ((None, 401), ("admin", 403)):
            answer = world.person(login).request(method, path, headers=headers)
            assert answer.status_code == refusal, (method, route.path, login)
