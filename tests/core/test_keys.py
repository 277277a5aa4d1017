import json
from datetime import date
from decimal import Decimal

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from sqlitecache import Policy
from sqlitecache._rules.normalize import normalize
from sqlitecache._rules.requests import GivenOptions, Requests

from ..helpers import ROOT, ask, is_cached, python

PAIRS = [json.loads(line) for line in (ROOT / "tests/cases/keys.jsonl").read_text(encoding="utf-8").splitlines()]
TRICKY = 'aAbZİßΣςﬁǅ15²½١ \n\t\r\x00\x1c\xa0\u2028?!.,¿¡…"«»「」’“/_=-怎。？ｷﾞـ\u0301\u0327\u200b\u200d\ufe0f\ud800´¨'
any_text = st.text(st.characters(exclude_categories=())) | st.text(st.sampled_from(TRICKY), max_size=12)


@pytest.mark.parametrize("pair", PAIRS, ids=[pair["why"] for pair in PAIRS])
def test_typing_variants_share_an_answer_and_different_texts_do_not(cache, pair):
    ask(cache, pair["a"])
    assert is_cached(cache, pair["b"]) == pair["same_key"]


@settings(max_examples=1500)
@given(any_text)
@example("か゛ a")
@example("fiAbİ")
def test_normalising_twice_changes_nothing(text):
    assert normalize(normalize(text)) == normalize(text)


def test_any_string_works_everywhere(cache):
    @given(any_text)
    @example("\ud800\x00")
    def check(text):
        name, answer = f"x{text}", {"said": text.encode("utf-8", "replace").decode()}
        options = {"model": name, "prompt_version": text, "scope": name, "category": name, "params": {text: text}}
        ask(cache, text, answer, task="classify", **options)
        hit = ask(cache, text, "another", task="classify", **options)
        assert (hit.source, hit.value) == ("exact", answer)
        assert cache.expire(category=name) >= 1

    check()
    assert cache.stats()["total"]["file_faults"] == cache.stats()["total"]["semantic_faults"] == 0


def test_tuples_whose_parts_run_together_do_not_collide():
    parts = ["a", "aa", 'a", "a', "a\x00", "a\ud800", "a\\ud800", "null"]
    requests = Requests(dict.fromkeys(parts, Policy(normalize=False)))
    keys = [
        requests.request(text, GivenOptions(task, model, version), scope).key
        for text in parts
        for task in parts
        for model in parts
        for version in parts
        for scope in [None, *parts]
    ]
    assert len(set(keys)) == len(keys)


json_values = st.recursive(
    st.sampled_from([None, True, False, 0, 1, 1.0, "1", "", "map", "true"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["map", "set", "repr"]), inner),
    max_leaves=4,
)


@given(st.lists(json_values, min_size=2, max_size=20))
def test_parameters_share_a_key_only_when_they_are_the_same_json(values):
    requests = Requests({})
    keys = [requests.request("q", GivenOptions("t", "m", params={"p": value})).key for value in values]
    spellings = [json.dumps(value, sort_keys=True) for value in values]
    assert len(set(keys)) == len(set(spellings)) == len(set(zip(keys, spellings, strict=True)))


@pytest.mark.parametrize(
    "change",
    [{"task": "other"}, {"model": "other"}, {"prompt_version": "2"}, {"params": {"t": 1}}, {"scope": "customer"}],
)
def test_each_part_of_the_key_separates_answers(cache, change):
    ask(cache, "q")
    assert not is_cached(cache, "q", **change)
    assert is_cached(cache, "q")


@pytest.mark.parametrize(
    ("one", "other"),
    [({1: "a"}, {"1": "a"}), ([1], {1}), (date(2030, 1, 1), "2030-01-01"), (Decimal(1), 1), (b"a", "a")],
)
def test_parameters_that_json_would_merge_stay_apart(cache, one, other):
    ask(cache, "q", params={"p": one})
    assert is_cached(cache, "q", params={"p": one})
    assert not is_cached(cache, "q", params={"p": other})


def test_parameters_changed_in_place_are_a_new_key(cache):
    params = {"tools": ["a"]}
    ask(cache, "q", params=params)
    params["tools"].append("b")
    assert not is_cached(cache, "q", params=params)


def test_a_key_is_the_same_in_another_process_and_for_any_order_of_parameters(cache, path, clock):
    ask(cache, "q", params={"a": 1, "b": {"x": {"p", "q", "r"}, "y": 2}})
    other = f"""
from sqlitecache import Cache
params = {{"b": {{"y": 2, "x": {{"r", "q", "p"}}}}, "a": 1}}
cache = Cache({str(path)!r}, clock=lambda: {clock.now})
print(cache.get_or_call("Q", str, task="notes", model="m", params=params).source)
"""
    assert python("-c", other) == "exact\n"


def test_the_model_gets_the_text_as_typed(cache, model):
    ask(cache, " 怎么 退款 ？", model)
    assert model.asked == [" 怎么 退款 ？"]


def test_a_task_can_keep_spelling(open_cache):
    cache = open_cache(policies={"notes": Policy(normalize=False)})
    ask(cache, "Teh cat.")
    assert is_cached(cache, "Teh cat.")
    assert not is_cached(cache, "teh cat")


def test_turning_normalising_off_serves_nothing_that_was_stored_for_another_spelling(open_cache):
    ask(open_cache(), "Teh Cat.")
    assert not is_cached(open_cache(policies={"notes": Policy(normalize=False)}), "teh cat")
