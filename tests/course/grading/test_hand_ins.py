import pytest

from explorer.course.grading.hand_ins import find_hand_ins
from explorer.errors import ExplorerError
from tests.course.grading.support import write


@pytest.mark.parametrize(
    ("file", "who"),
    [
        ("Ada Lovelace.CU", "Ada Lovelace"),
        ("Zoe\u0308.IPYNB", "Zoë"),
        ("a.lovelace/week 1/twice.cu", "a.lovelace"),
        ("lovelaceada_4711_908172_twice-1.cu", "lovelaceada"),
        ("lovelaceada_LATE_4711_908172_02-coalescing.ipynb", "lovelaceada"),
        ("Ada Lovelace_4711_assignsubmission_file_/twice.cu", "Ada Lovelace"),
        ("Ada Lovelace_4711_assignsubmission_file_twice.cu", "Ada Lovelace"),
        ("Week 1_al17_attempt_2026-10-02-23-59-01_twice.cu", "al17"),
        ("ada/other_4711_908172_twice.cu", "ada"),
        ("lab_1_2026_ada.cu", "lab_1_2026_ada"),
    ],
)
def test_who_is_read_from_the_outermost_name(tmp_path, file, who):
    (hand_in,), _ = find_hand_ins(write(tmp_path, {file: ""}))
    assert (hand_in.who, hand_in.files) == (who, [file])


def test_namesakes_stay_apart_and_one_students_files_together(tmp_path):
    files = ["li_11_100_a.cu", "li_11_101_b.cu", "li_22_102_a.cu", "wu.cu", "wu.ipynb"]
    found, _ = find_hand_ins(write(tmp_path, dict.fromkeys(files, "")))
    assert {each.who: len(each.files) for each in found} == {"li (11)": 2, "li (22)": 1, "wu": 2}


def test_litter_is_counted_and_no_student_is_left_out(tmp_path):
    files = ["__MACOSX/a/._x.cu", ".DS_Store", "a/.ipynb_checkpoints/x.ipynb", "b.pdf", "grades.csv"]
    (write(tmp_path, dict.fromkeys(files, "")) / "c").mkdir()
    (tmp_path / "d.cu").symlink_to(tmp_path / "b.pdf")
    (tmp_path / "e").symlink_to(tmp_path)
    found, litter = find_hand_ins(tmp_path, [tmp_path / "grades.csv"])
    unread = {each.who: list(each.unread) for each in found}
    assert unread == {"a": [], "b": ["b.pdf"], "c": [], "d": ["d.cu"], "e": ["e"]}
    assert litter == 3 and not any(each.files for each in found)


def test_a_folder_that_is_empty_or_missing_is_refused(tmp_path):
    with pytest.raises(ExplorerError, match="holds no hand-ins"):
        find_hand_ins(tmp_path)
    with pytest.raises(ExplorerError, match="is not a folder"):
        find_hand_ins(tmp_path / "all.zip")
