from liverflow.node.due_studies import LONGEST_WAIT_S, DueStudies


def test_a_new_appointment_replaces_the_old():
    due_studies = DueStudies()
    for study_uid, wait_s in (("a", 0), ("b", 0), ("c", 0), ("a", 3600)):
        due_studies.schedule(study_uid, wait_s)
    turns = iter(due_studies)
    assert [next(turns), next(turns)] == ["b", "c"]
    due_studies.close()
    assert list(turns) == []


def test_waits_double_up_to_a_limit_and_start_afresh():
    due_studies = DueStudies()
    waits = [due_studies.retry("a", 10) for _ in range(2000)]
    assert waits[:3] == [10, 20, 40] and waits[-1] == LONGEST_WAIT_S
    due_studies.schedule("a", 0)
    assert due_studies.retry("a", 10) == 10
