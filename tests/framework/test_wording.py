import pytest

from venule.wording import first_few, free_name, listed


@pytest.mark.parametrize(
    ("names", "sentence"),
    [
        ("a", "a"),
        ("abc", "a, b or c"),
        ("abcd", "a, b or 2 more"),
        ("a" * 1002, "a, a or 1,000 more"),
    ],
)
def test_a_long_list_ends_with_the_count_of_the_rest(names, sentence):
    assert listed(first_few(names, 3), "or") == sentence


def test_a_taken_name_gets_the_first_free_number():
    assert free_name("fit", ["other"]) == "fit"
    assert free_name("fit", ["fit", "fit-2", "fit-4"]) == "fit-3"
