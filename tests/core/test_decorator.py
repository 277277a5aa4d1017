import asyncio
import inspect

import pytest

from sqlitecache import Answer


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

    functions = [first, second, lambda text: "third", lambda text: "fourth", saying("a"), saying("b")]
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
    assert [cache.cached(task="faq", model="m")(function)("Who are you?") for function in functions] == list("abcd")
