"""The method that serves only what the model's earlier answers show to be safe, within the error budget."""

from .._rules.events import Event
from .._rules.stored import Learned, Neighbourhood, Update
from .lessons import add_to_group
from .records import Record, train_profiles
from .risk import Learner
from .verdict import NEVER_SERVED, Outcome, Question, Verdict
from .vote import hold_vote

LIVE_ONLY = False
_LEARNING = "the task is still learning what is safe to reuse ({} lessons so far)"


def decide(question: Question, near: Neighbourhood) -> Verdict:
    if not near.examples:
        return Verdict(question, Event.LEARNING, _LEARNING.format(0))
    learner = Learner(near.learner)
    vote = hold_vote(question.sketch, near.examples, learner.rarity)
    records = [Record.load(near.groups.get(group)) for group in vote.candidates]
    forecast = learner.forecast(vote, records, question.request.options.rule.max_error)
    verdict, risk = Verdict(question, ranked=vote.ranked, groups=vote.candidates, forecast=forecast), forecast.risk
    if risk > forecast.limit and not learner.has_served:
        return verdict.refused(Event.LEARNING, _LEARNING.format(learner.lessons))
    support = len(verdict.supporters())
    verdict = verdict.allowed(f"Similar questions got this answer ({support} of them); the risk is about {risk:.1%}.")
    if risk > forecast.limit and not verdict.failed:
        over = f"reusing a similar question's answer had a risk of {risk:.1%}, over the budget"
        return verdict.refused(Event.UNSURE, over)
    return verdict


def learn(outcome: Outcome, learned: Learned) -> Update:
    update, verdict = add_to_group(outcome, learned), outcome.verdict
    if not (forecast := verdict.forecast):
        return update
    group, winner = update.example.group if update.example else NEVER_SERVED, verdict.groups[0]
    learner, records = (
        Learner(learned.learner),
        {g: Record.load(learned.groups.get(g)) for g in (*verdict.groups, group)},
    )
    changed = train_profiles(records, learner.points(forecast.vote), [group, *forecast.vote.groups])
    # A near miss is expected to get another answer: that says nothing about the votes that are served.
    if verdict.event != Event.NEAR_MISS and winner != NEVER_SERVED:
        records[winner].note_vote(learner.risk_of_vote_alone(forecast.features), outcome.surprise)
        if outcome.odd:
            unheard_of = outcome.surprise and group not in forecast.vote.groups
            records[winner].note_reply(outcome.odd, joined=not outcome.surprise, unheard_of=unheard_of)
        changed.add(winner)
        # A wording that may or may not be a change puts its group in doubt, but says nothing about the vote.
        if not (forecast.on_probation or (outcome.surprise and outcome.reworded)):
            learner.learn(forecast.features, outcome.surprise, forecast.limit)
    if outdated := records[winner].outdated:
        learner.note_change()
    # A request that a guard turned away is no safe hit for riskier ones to lean on.
    blocked = verdict.failed == "guard" or verdict.event in (Event.EXPIRED, Event.COMPLAINED)
    learner.note_traffic([*outcome.hit_risks, 1 if blocked else forecast.risk], len(outcome.hit_risks))
    learner.note_question(forecast.vote, group)
    states = {group: records[group].dump() for group in changed - {NEVER_SERVED}}
    update = update._replace(groups=states, learner=learner.dump())
    return update._replace(outdated=winner, changed=outcome.odd is not None) if outdated else update
