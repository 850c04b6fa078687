from tests.benchmarks.causes.scoring import CAUSES, false_alarms, score


def test_planted_causes_are_found():
    scores = score(range(12))
    for cause in CAUSES:
        assert min(scores.precision(cause), scores.recall(cause)) >= 0.95, (cause, scores.wrong)


def test_noise_is_given_no_inferred_cause():
    assert false_alarms(range(8)) == {}
