from liverflow.node.agenda import LONGEST_WAIT_S, Agenda


def test_a_new_appointment_replaces_the_old():
    agenda = Agenda()
    for study_uid, wait_s in (("a", 0), ("b", 0), ("c", 0), ("a", 3600)):
        agenda.schedule(study_uid, wait_s)
    turns = iter(agenda)
    assert [next(turns), next(turns)] == ["b", "c"]
    agenda.close()
    assert list(turns) == []


def test_waits_double_up_to_a_limit_and_start_afresh():
    agenda = Agenda()
    waits = [agenda.retry("a", 10) for _ in range(2000)]
    assert waits[:3] == [10, 20, 40] and waits[-1] == LONGEST_WAIT_S
    agenda.schedule("a", 0)
    assert agenda.retry("a", 10) == 10
