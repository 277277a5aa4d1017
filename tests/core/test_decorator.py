import asyncio
import functools
import inspect

import pytest

from sqlitecache import Answer

from ..helpers import python

SHOP = """
import functools, os, sys
from sqlitecache import Cache

path, SHOP = sys.argv[1:]
cache = Cache(path)
cached = cache.cached(task="notes", model="m")

class Shop:
    def __init__(self, name):
        self.name = name

    def ask(self, text):
        return self.name

    @classmethod
    def of_the_class(cls, text):
        return SHOP

def holding(call):
    return lambda text: call(text)

def retrying(function):
    attempts = []
    return functools.wraps(function)(lambda text: attempts.append(1) or function(text))

def plain(text):
    return SHOP

@cached
@retrying
def retried(text):
    return SHOP

def with_constants(limit, module):
    return lambda text: SHOP if limit and module and text not in {"x", "y", "z"} else ""

print(*(function("q") for function in eval(os.environ["FUNCTIONS"])))
"""


def at_the_top(text):
    return "top"


@pytest.fixture
def run_shop(path, tmp_path, monkeypatch):
    """Run some of the functions above in a new process, and return their answers."""

    def run(functions, shop, script="bot.py"):
        monkeypatch.setenv("FUNCTIONS", functions)
        (tmp_path / script).write_text(SHOP)
        return python(tmp_path / script, path, shop).split()

    return run


@pytest.fixture
def cached(cache):
    return cache.cached(task="notes", model="m")


def test_it_returns_the_bare_value_and_keeps_the_functions_name(cached, model):
    @cached
    def answer(text):
        """Answers."""
        return Answer(model(text), category="c")

    assert [answer("Q?"), answer("q"), answer(text="q")] == ["an answer"] * 3
    assert model.asked == ["Q?"]
    assert (answer.__name__, answer.__doc__) == ("answer", "Answers.")


def test_an_async_function_stays_async(cached, model):
    answer = cached(model.acall)
    assert inspect.iscoroutinefunction(answer)
    assert [asyncio.run(answer("q")) for _ in range(2)] == ["an answer"] * 2
    assert model.asked == ["q"]


def test_other_arguments_join_the_key_however_they_are_passed(cached, model):
    @cached
    def translate(text, to="fr", **more):
        return f"{model(text)} {to} {more}"

    assert translate("q") == translate("q", "fr") == translate(to="fr", text="q")
    assert len(model.asked) == 1
    assert len({translate("q"), translate("q", "de"), translate("q", tone="dry")}) == 3


def test_two_functions_never_share_answers(cached):
    def first(text):
        return "first"

    def second(text):
        return "second"

    def saying(words):
        return lambda text: str(words)

    def keeping_no_name(function):
        return lambda text: function(text)

    def ending_with(ending, function):
        return functools.wraps(function)(lambda text: function(text) + ending)

    def assigning_later(words):
        function = cached(lambda text: later)
        later = words
        return function

    assert [assigning_later(words)("q") for words in "ef"] == ["e", "f"]
    functions = [first, second, lambda text: "third", lambda text: "fourth", saying("a"), saying("b")]
    functions += [ending_with(ending, function) for ending in "!?" for function in (first, at_the_top)]
    functions += [lambda text: "".join(c + "g" for c in text), lambda text: "".join(c + "h" for c in text)]
    functions += [keeping_no_name(lambda text, words=words: words) for words in "ij"]
    functions += [saying(("c",)), saying(("d",)), keeping_no_name(first), keeping_no_name(second)]
    assert [cached(function)("q") for function in functions] == [function("q") for function in functions]


def test_its_options_apply(cache, clock, model):
    @cache.cached(task="notes", model="m", ttl=60, category="refunds")
    def answer(text):
        return model(text)

    answer("q")
    clock.now += 60
    answer("q")
    assert len(model.asked) == 2
    assert cache.expire(category="refunds") == 1


def test_it_refuses_what_it_cannot_key(cached):
    def method(self, text): ...

    def stream(text):
        yield text

    for function, cause in [(method, "must be the text"), (lambda: 1, "must be the text"), (stream, "generator")]:
        with pytest.raises(TypeError, match=cause):
            cached(function)


def test_functions_that_differ_only_in_the_objects_they_hold_share_no_answers(cache):
    class Shop:
        def __init__(self, name):
            self.name = name

        def ask(self, text):
            return self.name

    def closing_over(settings):
        return lambda text: settings["name"]

    functions = [Shop("a").ask, Shop("b").ask, closing_over({"name": "c"}), closing_over({"name": "d"})]
    functions += [type("Made", (), {"name": name, "ask": classmethod(Shop.ask)}).ask for name in "ef"]
    assert [cache.cached(task="faq", model="m")(function)("Who are you?") for function in functions] == list("abcdef")


def test_nor_do_they_across_processes(run_shop):
    held = "Shop(SHOP).ask, holding(Shop(SHOP).ask), holding(functools.partial(Shop.ask, Shop(SHOP)))"
    assert [run_shop(f"map(cached, [{held}])", shop) for shop in "ab"] == [["a"] * 3, ["b"] * 3]


def test_ordinary_and_named_functions_keep_their_answers_after_a_restart(run_shop):
    ordinary = "retried, *map(cached, [plain, holding(plain), Shop.of_the_class, with_constants((1, 'a'), os)])"
    functions = f"[{ordinary}, cache.cached(task='notes', model='m', name='north')(Shop(SHOP).ask)]"
    assert [run_shop(functions, shop) for shop in "ab"] == [["a"] * 6] * 2


def test_two_scripts_functions_of_one_name_share_no_answers(run_shop):
    assert [run_shop("[retried]", shop, f"{shop}.py") for shop in "ab"] == [["a"], ["b"]]


def test_one_object_keeps_its_answers_within_a_process_and_the_log_names_the_way_further(open_cache, model, caplog):
    for _ in range(2):
        open_cache().cached(task="notes", model="m")(lambda text: model(text))("q")
    assert model.asked == ["q"]
    assert caplog.text.count("cached(name=...)") == 1


EDITED = """
import sys
from sqlitecache import Cache

PROMPT = "be brief"
UNUSED = 1

def helper():
    return PROMPT + "!"

@Cache(sys.argv[1]).cached(task="notes", model="m", answer_type="open", **eval(sys.argv[3]))
def answer(text):  # a remark
    return helper() and sys.argv[2]

print(answer("q"))
"""


@pytest.mark.parametrize(
    ("edit", "answer"),
    [
        (("helper() and", "text and"), "new"),
        (("be brief", "be kind"), "new"),
        (('+ "!"', '+ "?"'), "new"),
        (("# a remark", "\n    # another"), "old"),
        (("UNUSED = 1", "\n\nUNUSED = 2"), "old"),
    ],
)
@pytest.mark.parametrize("options", ["{}", "{'name': 'shop'}"])
def test_an_edit_to_its_code_or_to_what_that_uses_is_a_miss(path, tmp_path, edit, answer, options):
    script = tmp_path / "main.py"
    script.write_text(EDITED)
    python(script, path, "old", options)
    script.write_text(EDITED.replace(*edit))
    assert python(script, path, "new", options).strip() == answer


@pytest.mark.parametrize(("options", "answers"), [("{}", ["north", "south"]), ("{'name': 'one'}", ["north"] * 2)])
def test_scripts_of_one_name_share_answers_only_when_told_to(path, tmp_path, options, answers):
    for shop, answer in zip(("north", "south"), answers, strict=True):
        (tmp_path / shop).mkdir()
        (tmp_path / shop / "main.py").write_text(EDITED)
        assert python(tmp_path / shop / "main.py", path, shop, options).strip() == answer


def test_a_later_change_to_its_params_is_a_miss(cache):
    params = {}
    answer = cache.cached(task="notes", model="m", params=params)(lambda text: str(params))
    assert answer("q") == "{}"
    params["tone"] = "dry"
    assert answer("q") == "{'tone': 'dry'}"
