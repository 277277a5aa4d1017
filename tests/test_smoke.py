def test_a_repeat_is_an_exact_hit(cache, model):
    sources = [cache.get_or_call(text, model, task="faq", model="m").source for text in ("Refund?", "refund")]
    assert sources == ["model", "exact"]
